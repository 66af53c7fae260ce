"""Ops that work in slices give the same results however they are cut, in bounded memory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorwire as tw
from support.charges import NUMPYS_BUFFERS, peak_and_charge
from support.harness import MIB, Server
from support.op_samples import find
from tensorwire._core.dispatch import call
from tensorwire_api.ops import OPS
from tensorwire_api.schema.slices import SLICE_BYTES, slice_bytes, slices
from tensorwire_server.backends import scipy_module

LIMIT = 48 * MIB
#: For each op, its arguments for a batch of n. A tuple in a list is the shape of a tensor.
CALLS = {
    "nn.gelu": lambda n: ([(n, 9, 50)], {}),
    "nn.softmax": lambda n: ([(n, 9, 50)], {"axis": 1}),
    "nn.layer_norm": lambda n: ([(n, 9, 50)], {"normalized_shape": (9, 50)}),
    "nn.batch_norm": lambda n: ([(n, 9, 50), (9,), (9,), (9,)], {}),
    "nn.local_response_norm": lambda n: ([(n, 9, 50)], {"size": 3}),
    "nn.linear": lambda n: ([(n, 9, 500), (5, 500), (5,)], {}),
    "nn.conv2d": lambda n: ([(n, 4, 20, 21), (2, 2, 5, 4)], {"padding": (6, 1), "groups": 2}),
    "nn.max_pool2d": lambda n: ([(n, 4, 40, 41)], {"kernel_size": 5, "padding": 2}),
    "nn.avg_pool2d": lambda n: (
        [(n, 4, 40, 41)],
        {"kernel_size": 5, "padding": 2, "ceil_mode": True, "count_include_pad": False},
    ),
    "nn.scaled_dot_product_attention": lambda n: (
        [(n, 4, 30, 2), (n, 2, 40, 2), (n, 2, 40, 2), (30, 40)],
        {"is_causal": True, "enable_gqa": True},
    ),
    "median": lambda n: ([(n, 9, 500)], {"axis": -1}),
    "isclose": lambda n: ([(n, 9, 50), (50,)], {"atol": 0.5}),
}


def operands(name, batch, dtype):
    shapes, settings = CALLS[name](batch)
    rng = np.random.default_rng(0)
    return [rng.random(shape).astype(dtype) for shape in shapes], settings


@pytest.fixture(scope="module")
def small_server():
    server = Server("--memory-limit", LIMIT)
    yield server
    server.stop()


@pytest.fixture(scope="module")
def finely_slicing_server():
    server = Server(prelude="from tensorwire_api.schema import slices; slices.SLICE_BYTES = 5000")
    yield server
    server.stop()


@given(st.lists(st.integers(0, 5), max_size=4), st.integers(1, 40))
def test_slices_cover_each_row_once_in_order_within_the_declared_memory(shape, rows_at_once):
    shape, row_bytes = tuple(shape), SLICE_BYTES // rows_at_once
    rows = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    parts = [np.ravel(rows[index]).tolist() for index in slices(shape, row_bytes)]
    assert [row for part in parts for row in part] == list(range(rows.size))
    assert all(len(part) * row_bytes <= slice_bytes(shape, row_bytes) for part in parts)


@pytest.mark.parametrize("name", CALLS)
def test_the_size_of_a_slice_does_not_change_the_result(server, finely_slicing_server, name):
    arrays, settings = operands(name, 3, "float64")
    results = []
    for each in server, finely_slicing_server:
        with tw.connect(each.address):
            results.append(np.asarray(find(name)(*arrays, **settings)))
    np.testing.assert_allclose(*results, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.slow
def test_a_batch_too_large_to_work_on_at_once_fits_a_memory_limit(small_server, name):
    arrays, settings = operands(name, 1, "float16")
    with tw.connect(small_server.address):
        function, arrays = find(name), [*map(tw.asarray, arrays)]
        one = function(*arrays, **settings)
        # Whole, the float32 copy of x or the unrolled windows or scores would be over the limit.
        batch = min(LIMIT // 4 // arrays[0].size, 4000 if arrays[0].ndim == 4 else LIMIT)
        repeated = (
            tw.broadcast_to(x, shape)
            for x, shape in zip(arrays, CALLS[name](batch)[0], strict=True)
        )
        found = function(*repeated, **settings)
        np.testing.assert_allclose(np.asarray(found[-1]), np.asarray(one[0]), 2e-3, 2e-3)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("name", CALLS)
def test_a_kernel_that_works_in_slices_stays_within_its_charge(monkeypatch, name, dtype):
    monkeypatch.setattr("tensorwire_api.schema.slices.SLICE_BYTES", MIB)
    arrays, settings = operands(name, 300, dtype)
    places = {parameter: object() for parameter in [*OPS[name].signature.parameters][: len(arrays)]}
    reversed_ = {place: x[..., ::-1] for place, x in zip(places.values(), arrays, strict=True)}
    scipy_module(np, "special")  # so that importing SciPy does not count
    peak, charge = peak_and_charge(name, places | settings, reversed_)
    assert peak <= charge + NUMPYS_BUFFERS


SPARSE = {"stride": (2, 1), "padding": (1, 2), "groups": 2}
GRADIENTS = {
    "nn.conv2d_input_gradient": lambda n: (
        [(n, 6, 8, 18), (6, 2, 3, 3)],
        SPARSE | {"input_shape": (n, 4, 16, 16)},
    ),
    "nn.conv2d_weight_gradient": lambda n: (
        [(n, 6, 8, 18), (n, 4, 16, 16)],
        SPARSE | {"weight_shape": (6, 2, 3, 3)},
    ),
    "nn.attention_gradients": lambda n: (
        [(n, 2, 40, 4), (n, 2, 40, 8), (n, 2, 50, 8), (n, 2, 50, 4)],
        {"is_causal": True},
    ),
}


@pytest.mark.parametrize("name", GRADIENTS)
def test_a_gradient_is_the_same_in_slices_and_stays_within_its_charge(
    server, finely_slicing_server, monkeypatch, name
):
    (shapes, settings), results = GRADIENTS[name](3), []
    for each in server, finely_slicing_server:
        with tw.connect(each.address):
            arrays = [tw.random.default_rng(0).random(shape) for shape in shapes]
            found = call(tw.Array, OPS[name], arrays, settings)
            results.append(tw.concat(found if type(found) is tuple else [found], axis=None).numpy())
    np.testing.assert_allclose(*results, rtol=1e-12, atol=1e-13)

    monkeypatch.setattr("tensorwire_api.schema.slices.SLICE_BYTES", MIB)
    shapes, settings = GRADIENTS[name](100)
    places = {parameter: object() for parameter in [*OPS[name].signature.parameters][: len(shapes)]}
    for dtype in "float16", "float64":
        arrays = (np.ones(shape, dtype)[..., ::-1] for shape in shapes)
        given = dict(zip(places.values(), arrays, strict=True))
        peak, charge = peak_and_charge(name, places | settings, given)
        assert peak <= charge + NUMPYS_BUFFERS


@pytest.mark.parametrize(
    "function",
    [
        tw.median,
        tw.nanvar,
        tw.nanargmax,
        tw.nn.softmax,
        lambda x: tw.quantile(x, 0.5),
        lambda x: tw.top_k(x, 1).values,
        lambda x: tw.bincount(tw.broadcast_to(tw.arange(1), x.shape)),
    ],
)
def test_one_row_too_large_for_the_limit_is_refused_before_it_is_copied(small_server, function):
    with tw.connect(small_server.address):
        with pytest.raises(tw.errors.AllocationError):
            np.asarray(function(tw.broadcast_to(tw.ones(1), (10**9,))))
        assert float(tw.median(tw.arange(3))) == 1
