# Every target sets up what it needs, in .venv and .tools. Only Python 3.11+ and make are assumed,
# except by the targets for deployment, which say what they need.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-slow fuzz lint generate check-generated bench npbench gpu-check conformance constraints
.PHONY: test-torch opinfo bench-torch
.PHONY: serve serve-cpu image-check check-deploy check-compose check-chart check-protos record-protos

demo: .venv/.server
	$(BIN)/python examples/demo.py

test: .venv/.dev
	$(BIN)/python -m pytest -n 2

test-slow: .venv/.dev
	$(BIN)/python -m pytest -n 2 -m slow --timeout 900

TORCH := .tools/torch/bin/python
test-torch: .tools/torch/.ready
	$(TORCH) -m pytest -n 2 --timeout 600 tests/client/pytorch

# ARGS chooses entries and a dtype: make opinfo ARGS="sort --dtype int64".
opinfo: .tools/torch/.ready
	$(TORCH) tools/opinfo.py $(ARGS)

bench-torch: .tools/torch/.ready
	$(TORCH) benchmarks/pytorch.py $(ARGS)

# FUZZ_SEED picks other inputs.
FUZZ_COUNT ?= 100000
fuzz: .venv/.dev
	FUZZ_COUNT=$(FUZZ_COUNT) $(BIN)/python -m pytest tests/server/service/test_fuzz.py \
	  tests/server/compiler/test_jit_fuzz.py tests/server/serving/test_serving_fuzz.py \
	  tests/server/kernels/test_scipy_fuzz.py -m '' -s --timeout 0

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/.dev .tools/protoc/.ready
	$(BIN)/python tools/generate.py --protoc .tools/protoc/bin/python
	$(BIN)/python tools/surface.py
	$(BIN)/python tools/record_samples.py

check-generated: .venv/.dev .tools/protoc/.ready
	$(BIN)/python tools/generate.py --protoc .tools/protoc/bin/python --check

# ARGS chooses rows and rounds: make bench ARGS="gelu chain --rounds 9", ARGS=jit, or ARGS=--help.
bench: .venv/.dev .tools/compilers/.ready
	$(BIN)/python benchmarks/run.py $(ARGS)

# NPBENCH names a checkout of spcl/npbench. ARGS chooses kernels: ARGS="gemm lu --jit", or ARGS=--help.
npbench: .venv/.dev .tools/compilers/.ready
	$(BIN)/python benchmarks/npbench.py "$(NPBENCH)" $(ARGS)

# Installs nothing: it takes .venv if that has CuPy, and else $(PYTHON). See docs/gpu.md.
gpu-check:
	$$($(BIN)/python -c 'import cupy' 2>/dev/null && echo $(BIN)/python || echo $(PYTHON)) tools/gpu_check.py $(ARGS)

# ARRAY_API_TESTS names a checkout of data-apis/array-api-tests; see docs/conformance.md.
conformance: .venv/.dev
	$(INSTALL) -r "$(ARRAY_API_TESTS)/requirements.txt"
	$(BIN)/python tools/conformance.py "$(ARRAY_API_TESTS)" $(ARGS)

# Needs Docker and openssl. HOSTS are the names by which other machines reach this one.
COMPOSE ?= docker compose
serve: PROFILE := gpu
serve-cpu: PROFILE := cpu
serve serve-cpu: export HOSTS ?=
serve serve-cpu:
	deploy/credentials.sh deploy/secrets "$$HOSTS"
	$(COMPOSE) -f deploy/compose.yaml --profile $(PROFILE) up --build --wait; started=$$?; \
	  $(COMPOSE) -f deploy/compose.yaml --profile $(PROFILE) logs --tail 20; exit $$started
	@echo 'Serving. For a client on this machine: . deploy/secrets/client.env'

# Needs root, buildah, debootstrap, iproute2 and grpcurl. The checks get a network with loopback alone.
image-check: .venv/.dev
	tools/build_image.sh build/image server
	unshare --net --mount sh -c 'ip link set lo up && exec $(BIN)/python -m pytest -v tests/project/check_image.py'

# These need docker-compose, helm and buf, which conda-forge has.
check-deploy: check-compose check-chart check-protos

check-compose:
	docker-compose -f deploy/compose.yaml --profile gpu --profile cpu config --quiet

# kubernetes-validate only warns of a kind that it does not know, so a warning fails here too.
CHART := deploy/helm/tensorwire
check-chart: .venv/.dev
	@mkdir -p build/chart
	for values in $(CHART)/values.yaml $(CHART)/ci/*.yaml; do \
	  helm lint --strict --quiet $(CHART) -f $$values && \
	  helm template check $(CHART) -f $$values > build/chart/$${values##*/} || exit 1; \
	done
	said=$$($(BIN)/kubernetes-validate --strict --quiet -k 1.27 -k 1.37 build/chart/*.yaml) && \
	  test -z "$$said" || { echo "$$said"; exit 1; }

# The baseline is a file, so that it is the same in any clone. Compared the other way round, it shows
# what has been added and is not yet protected.
BASELINE := tests/protos.binpb
STATUS_PROTO := build/googleapis/google/rpc/status.proto
check-protos: $(STATUS_PROTO)
	buf lint protos
	buf breaking protos --against $(BASELINE) --exclude-imports
	@buf breaking $(BASELINE) --against protos --exclude-imports >/dev/null || \
	  { echo 'the .proto files have additions: run make record-protos'; exit 1; }

record-protos: $(STATUS_PROTO)
	buf breaking protos --against $(BASELINE) --exclude-imports
	buf build protos --exclude-source-info --output $(BASELINE)

$(STATUS_PROTO): | .venv/.dev
	mkdir -p $(@D)
	cp .venv/lib/python*/site-packages/google/rpc/status.proto $@

# Pins what .venv holds now, after `pip install --upgrade` there.
constraints: .venv/.dev
	$(BIN)/python -m pip freeze --exclude-editable --exclude setuptools | grep == > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tensorwire needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/.server .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[$*]'
	@touch $@

# JAX and Numba, the rivals of tw.jit. They stay out of .venv, since xarray and Dask would use them
# in the tests. Where they cannot be installed, the benchmarks run without them.
.tools/compilers/.ready: benchmarks/compilers/requirements.txt | .venv/.dev
	rm -rf $(@D)
	-$(INSTALL) --no-deps --target $(@D) -r $< && touch $@

# PyTorch and Transformers, on top of .venv. They stay out of it, so that nothing else can need them.
PACKAGES := -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
.tools/torch/.ready: tests/client/pytorch/requirements.txt | .venv/.dev
	$(BIN)/python -m venv $(@D)
	echo "import site; site.addsitedir('$$($(BIN)/python $(PACKAGES))')" > "$$($(TORCH) $(PACKAGES))/dev.pth"
	$(TORCH) -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

# Stubs from this old generator load on protobuf 4.25 and everything since. It needs a
# protobuf of its own, and Python 3.12 or older.
.tools/protoc/.ready:
	$(PYTHON) -m venv .tools/protoc
	.tools/protoc/bin/python -m pip install --quiet --disable-pip-version-check grpcio-tools==1.62.3 'setuptools<80'
	@touch $@
