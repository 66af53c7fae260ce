"""Our CUDA sources compile with the real NVRTC, and the double has only what CuPy has.

The other CUDA tests run the same sources, built for the CPU.
"""

import inspect
import os
import re

import pytest

from support.harness import on_the_double, run_python
from tensorwire_api import dtypes
from tensorwire_api.ops import OPS
from tensorwire_server.kernels.cuda import rows
from tensorwire_server.kernels.cuda.expressions import ALL, expression
from tensorwire_server.kernels.cuda.fused import FusedKernel, Statement
from tensorwire_server.kernels.cuda.source import compiler

cupy = pytest.importorskip("cupy")

FUSED = [each for each in dtypes.REAL if each != dtypes.bfloat16]


def with_every_expression(dtype):
    """A fused kernel with each op that takes the dtype, on an array and a scalar, and each cast."""
    statements = [Statement("astype", (dtype,), target, (0,)) for target in FUSED]
    statements.append(Statement("where", (dtypes.bool_, dtype, dtype), dtype, (0, 0, 1)))
    for name in ALL.keys() - {"astype", "where"}:
        takes = (dtype,) * OPS[name].like.nin
        if expression(name, takes):
            statements.append(Statement(name, takes, dtype, (0, 1)[: len(takes)]))
    return FusedKernel(
        [dtype], 1, sorted(statements, key=str), tuple(range(2, 2 + len(statements)))
    )


def slow_unless(usual, values):
    return [
        pytest.param(v, marks=() if v == usual else pytest.mark.slow, id=str(v)) for v in values
    ]


@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize("dtype", slow_unless(dtypes.int8, FUSED))
def test_every_expression_compiles(dtype, capability):
    assert compiler().build(with_every_expression(dtype).source(), capability)[:4] == b"\x7fELF"


@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize("dtype", slow_unless(dtypes.bfloat16, dtypes.FLOAT))
def test_every_row_kernel_compiles(dtype, capability):
    for name in rows.BODIES:
        assert compiler().build(rows.source(name, dtype), capability)[:4] == b"\x7fELF"


def test_a_newer_gpu_gets_ptx_that_moves_16_bytes_at_once_and_contracts_nothing():
    pair = (dtypes.float32,) * 2
    statements = [
        Statement("multiply", pair, pair[0], (0, 0)),
        Statement("add", pair, pair[0], (1, 0)),
    ]
    ptx = compiler().build(FusedKernel(pair[:1], 0, statements, (2,)).source(7), 990).decode()
    assert re.search(r"ld\.global\S*\.(v4\.[bf]32|v2\.b64)", ptx)
    assert re.search(r"st\.global\S*\.(v4\.[bf]32|v2\.b64)", ptx)
    assert "mul.rn" in ptx
    assert "fma" not in ptx


def test_a_source_that_does_not_compile_is_a_framework_error():
    from tensorwire_server.backends import cuda

    with pytest.raises(RuntimeError) as caught:
        compiler().build("not CUDA", 90)
    named = {"library": "NVRTC", "status": "6", "status_name": "NVRTC_ERROR_COMPILATION"}
    assert cuda.explain(caught.value).metadata == named


@pytest.mark.slow
def test_the_cache_of_kernels_lets_go_of_old_ones():
    code = """
import gc, cupy
from tensorwire_server.backends import cuda_compiler as c
trial = c.build('extern "C" __global__ void run() {}', 90)
c.build = lambda *_: trial
for number in range(c.CACHED_KERNELS + 50):
    c.launch(str(number), 1, 1, ())
print(sum(type(each) is cupy.cuda.Module for each in gc.get_objects()) - c.CACHED_KERNELS)
"""
    assert run_python(on_the_double() + code).stdout == "0\n"


def written_by_hand():
    """The double's own functions, each with the real one. All others are bound to CuPy's."""
    from support import cupy_double
    from support.cupy_double import differences, runtime

    def members(ours, real):
        for name, member in getattr(ours, "written", vars(ours)).items():
            if name.startswith("_") or isinstance(member, property | str):
                continue
            theirs = getattr(real, name)
            if isinstance(member, cupy_double.Mirror) or inspect.isclass(member):
                yield from members(member, theirs) if member is not theirs else ()
            else:
                yield member, theirs

    for module in cupy_double.modules().values():
        if isinstance(module, cupy_double.Mirror):  # the others read their signatures from CuPy
            yield from members(module, module._real)
    yield from members(runtime.MemoryPool, cupy.cuda.MemoryPool)
    yield from members(runtime.MemoryPointer, cupy.cuda.MemoryPointer)
    yield differences.Philox4x3210, cupy.random.Philox4x3210


def test_the_double_has_only_cupys_names_and_parameters():
    from support.cupy_double.arrays import signature_of

    pairs = list(written_by_hand())
    assert len(pairs) > 25
    for ours, real in pairs:
        if not inspect.isclass(ours) and "(" in (real.__doc__ or "").partition("\n")[0]:
            names, theirs = (list(signature_of(each).parameters) for each in (ours, real))
            assert names == theirs[: len(names)], real


@pytest.mark.slow
def test_the_double_refuses_what_cupy_refuses():
    code = """
import cupy, numpy, pytest
x = cupy.ones(2)
for kind, attempt in [
    (AttributeError, lambda: cupy.vecdot),
    (AttributeError, lambda: cupy.random.Generator(cupy.random.Philox4x3210(seeds)).normal),
    (TypeError, lambda: cupy.sort(x, stable=True)),
    (TypeError, lambda: x.sum(initial=0)),
    (TypeError, lambda: x + numpy.ones(2)),
    (TypeError, lambda: cupy.add(x, [1, 2])),
    (TypeError, lambda: numpy.asarray(x)),
]:
    seeds = numpy.random.SeedSequence(0)
    with pytest.raises(kind):
        attempt()
with cupy.cuda.Device(1), pytest.raises(ValueError):
    x + 1
"""
    done = run_python(on_the_double() + code)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_with_no_writable_home_kernels_are_cached_elsewhere(tmp_path, monkeypatch):
    monkeypatch.delenv("CUPY_CACHE_DIR", raising=False)
    code = """
import contextlib, os
from tensorwire_server import backends
with contextlib.suppress(backends.NoGpuError):
    backends.count_gpus()
import cupy
print(os.environ["CUPY_CACHE_DIR"])
"""
    done = run_python(code, HOME=os.devnull, TMPDIR=str(tmp_path))
    assert done.stdout.startswith(str(tmp_path)), done.stderr
    assert "set CUPY_CACHE_DIR" in done.stderr
