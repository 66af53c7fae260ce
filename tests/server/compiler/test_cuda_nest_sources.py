"""The CUDA that is generated for loop nests compiles with the real NVRTC, to what we intend."""

import re

import numpy as np
import pytest

import tensorwire as tw
from support.harness import on_the_double
from support.nests import CASES, every_op
from tensorwire_api import dtypes
from tensorwire_server.compiler.codegen.cuda import geometry, kernel
from tensorwire_server.compiler.codegen.signatures import split
from tensorwire_server.compiler.nests.ir import Access, Buffer, Nest
from tensorwire_server.kernels.cuda.source import compiler

pytest.importorskip("cupy")

H100 = 132  # multiprocessors
KEEP_SOURCES = """
import pathlib
from tensorwire_server.compiler.codegen.cuda import geometry, kernel
geometry.NARROW = {narrow}
def source(*key, write=kernel.source):
    (pathlib.Path({folder!r}) / f"{{hash(key)}}.cu").write_text(text := write(*key))
    return text
kernel.source = source
"""


def product(rows, columns, reduced):
    """A float32 matrix times a vector, or for no `reduced` axis, their elementwise product."""
    dtype, strides = dtypes.float32, [(0, 4), (4, 0), (4 * columns, 4)]
    target, vector = (strides[n] for n in {(0,): (0, 1), (1,): (1, 0), (): (2, 0)}[reduced])
    accesses = [Access(Buffer(0), 0, each, dtype) for each in (target, vector, strides[2])]
    code = ("load", dtype, 1), ("load", dtype, 2), ("multiply", dtype, 0, 1)
    nest = Nest((rows, columns), accesses, [], code, (2,), "add" if reduced else None, reduced)
    signature, words = split(nest, [])
    return signature, geometry.geometry(nest, words, H100, guarded=False)


@pytest.mark.parametrize("reduced", [(), (0,), (1,)], ids=["map", "columns", "rows"])
def test_a_large_nest_moves_16_bytes_at_once_with_no_local_memory(reduced):
    signature, launch = product(768, 3072, reduced)
    ptx = compiler().build(kernel.source(signature, launch.style), 990).decode()
    assert re.search(r"ld\.global\S*\.(v4\.[bf]32|v2\.[bu]64)", ptx)
    assert reduced == (1,) or re.search(r"st\.global\S*\.(v4\.[bf]32|v2\.[bu]64)", ptx)
    assert not re.search(r"\.local|\bfma|\batom|(div|rem)\.[su]64", ptx)


@pytest.mark.parametrize("shape", [(768, 768), (768, 3072), (3072, 768), (50257, 768)])
def test_a_product_with_a_vector_fills_the_gpu(shape):
    for reduced in (0,), (1,):
        _, launch = product(*shape, reduced)
        assert launch.blocks >= H100 * 2 // 3
        assert launch.blocks * launch.threads >= H100 * 256


def test_only_a_nest_that_needs_them_has_64_bit_indices():
    assert [product(n, 2**14, ())[1].style.narrow for n in (2**13, 2**15)] == [True, False]


def test_a_divisor_is_exact_up_to_the_greatest_narrow_index():
    for length in [*range(1, 300), 50257, 2**29 + 1, geometry.NARROW - 1]:
        shift, factor = divmod(geometry._divisor(length), 2**32)
        last = (2**31 - 1) // length * length
        for number in 0, length - 1, length, last - 1, last, 2**31 - 1:
            assert number * factor >> shift == number // length


@pytest.mark.slow
@pytest.mark.parametrize("narrow", [geometry.NARROW, 0], ids=["32 bits", "64 bits"])
def test_every_kind_of_nest_compiles_and_is_right_at_both_widths(start_server, tmp_path, narrow):
    prelude = on_the_double() + KEEP_SOURCES.format(narrow=narrow, folder=str(tmp_path))
    names = CASES if narrow else ["products_with_vectors", "several_axes", "gathers_and_anchors"]
    rng = np.random.default_rng(0)
    calls = [(function, make(rng)) for function, make in map(CASES.get, names)]
    for dtype in ["bool", "int8", "uint64", "float16", "float64"] if narrow else []:
        calls.append((joined_ops, [np.arange(1, 6).astype(dtype)] * 2))
    with tw.connect(start_server("--device", "cuda:0", prelude=prelude).address):
        for function, hosts in calls:
            found = tw.jit(lambda *arrays, f=function: f(tw, *arrays))(*map(tw.asarray, hosts))
            for ours, theirs in zip(found, function(np, *hosts), strict=True):
                np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-3)
        tw.synchronize()
    sources = [each.read_text() for each in tmp_path.glob("*.cu")]
    assert len(sources) > len(calls)
    assert all(("typedef int I;" in each) == bool(narrow) for each in sources)
    assert any("*words;" in each for each in sources) == bool(narrow)
    for source in sources:
        for capability in 80, 90:
            assert compiler().build(source, capability)[:4] == b"\x7fELF"


def joined_ops(xp, x, y):
    """Every op in few kernels, and casts to integers."""
    found = [*every_op(xp, x, y), x.astype("int16"), x.astype("uint64")]
    return [sum(each.astype("float64") for each in found), x.min()]


def test_the_back_ends_own_kernels_compile():
    from tensorwire_server.backends import cuda_graphs

    for source in cuda_graphs._FILL, cuda_graphs._TRIAL:
        assert compiler().build(source, 80)[:4] == b"\x7fELF"
        assert b".local" not in compiler().build(source, 990)
