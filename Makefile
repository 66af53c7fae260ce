# Every target sets up what it needs, in .venv and .tools. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-slow fuzz lint generate check-generated bench gpu-check conformance constraints

demo: .venv/.server
	$(BIN)/python examples/demo.py

test: .venv/.dev
	$(BIN)/python -m pytest -n 2

test-slow: .venv/.dev
	$(BIN)/python -m pytest -n 2 -m slow --timeout 900

# FUZZ_SEED picks other inputs.
FUZZ_COUNT ?= 100000
fuzz: .venv/.dev
	FUZZ_COUNT=$(FUZZ_COUNT) $(BIN)/python -m pytest tests/test_fuzz.py -s --timeout 0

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

# ARGS chooses rows and rounds: make bench ARGS="gelu chain --rounds 9", or ARGS=--help.
bench: .venv/.dev
	$(BIN)/python benchmarks/run.py $(ARGS)

# Installs nothing: it takes .venv if that has CuPy, and else $(PYTHON). See docs/gpu.md.
gpu-check:
	$$($(BIN)/python -c 'import cupy' 2>/dev/null && echo $(BIN)/python || echo $(PYTHON)) tools/gpu_check.py $(ARGS)

# ARRAY_API_TESTS names a checkout of data-apis/array-api-tests; see docs/conformance.md.
conformance: .venv/.dev
	$(INSTALL) -r "$(ARRAY_API_TESTS)/requirements.txt"
	$(BIN)/python tools/conformance.py "$(ARRAY_API_TESTS)" $(ARGS)

# Pins what .venv holds now, after `pip install --upgrade` there.
constraints: .venv/.dev
	$(BIN)/python -m pip freeze --exclude-editable --exclude setuptools | grep == > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tensorwire needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/.server .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[$*]'
	@touch $@

# Stubs from this old generator load on protobuf 4.25 and everything since. It needs a
# protobuf of its own, and Python 3.12 or older.
.tools/protoc/.ready:
	$(PYTHON) -m venv .tools/protoc
	.tools/protoc/bin/python -m pip install --quiet --disable-pip-version-check grpcio-tools==1.62.3 'setuptools<80'
	@touch $@
