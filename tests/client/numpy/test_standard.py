"""The main namespace of the array API standard: that it is whole, and what samples cannot show."""

import dataclasses
import itertools

import numpy as np
import pytest

import tensorwire as tw
from tensorwire import errors
from tensorwire_api import dtypes

NAMES = """
    __array_namespace_info__ abs acos acosh add all any arange argmax argmin argsort asarray asin
    asinh astype atan atan2 atanh bitwise_and bitwise_invert bitwise_left_shift bitwise_or
    bitwise_right_shift bitwise_xor bool broadcast_arrays broadcast_shapes broadcast_to can_cast
    ceil clip complex128 complex64 concat conj copysign cos cosh count_nonzero cumulative_prod
    cumulative_sum diff divide e empty empty_like equal exp expand_dims expm1 eye fft finfo flip
    float32 float64 floor floor_divide from_dlpack full full_like greater greater_equal hypot iinfo
    imag inf int16 int32 int64 int8 isdtype isfinite isin isinf isnan less less_equal linalg
    linspace log log10 log1p log2 logaddexp logical_and logical_not logical_or logical_xor matmul
    matrix_transpose max maximum mean meshgrid min minimum moveaxis multiply nan negative newaxis
    nextafter nonzero not_equal ones ones_like permute_dims pi positive pow prod real reciprocal
    remainder repeat reshape result_type roll round searchsorted sign signbit sin sinh sort sqrt
    square squeeze stack std subtract sum take take_along_axis tan tanh tensordot tile tril triu
    trunc uint16 uint32 uint64 uint8 unique_all unique_counts unique_inverse unique_values unstack
    var vecdot where zeros zeros_like
"""
IN_NUMPY = [dtype for dtype in dtypes.ALL if dtype != dtypes.bfloat16]
KINDS = ["bool", "signed integer", "unsigned integer", "integral", "real floating"]
KINDS += ["complex floating", "numeric", ("bool", "real floating"), (tw.int8, "complex floating")]


def assert_same(actual, expected):
    np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


def test_the_namespace_has_every_name_of_the_standard():
    assert tw.__array_api_version__ == "2025.12"
    assert [name for name in NAMES.split() if not hasattr(tw, name)] == []


def test_promotion_and_casting_are_numpys():
    for first, second in itertools.product(IN_NUMPY, repeat=2):
        assert tw.result_type(first, second) == np.result_type(first, second)
        for casting in "safe", "same_kind":
            assert tw.can_cast(first, second, casting) == np.can_cast(first, second, casting)
    for dtype, number in itertools.product(IN_NUMPY, [True, 1, 1.0, 1j, np.float64(1), float]):
        assert tw.result_type(dtype, number) == np.result_type(dtype, number)


def test_bfloat16_is_a_real_floating_dtype():
    assert tw.isdtype(tw.bfloat16, "real floating")
    assert tw.result_type(tw.bfloat16, 1.0, "int8") == tw.bfloat16
    assert tw.result_type(tw.bfloat16, tw.float16) == tw.float32
    assert not tw.can_cast(tw.bfloat16, tw.float16)
    assert (tw.finfo(tw.bfloat16).bits, tw.finfo(tw.bfloat16).eps) == (16, 2**-7)


def test_kinds_are_numpys_and_a_foreign_dtype_has_none():
    for dtype, kind in itertools.product(IN_NUMPY, KINDS):
        assert tw.isdtype(dtype, kind) == np.isdtype(dtype, kind)
    assert not tw.isdtype(np.dtype("U3"), "numeric")


def test_limits_are_numpys_as_python_numbers():
    for dtype in IN_NUMPY[1:]:
        name = "iinfo" if dtype in dtypes.INTEGER else "finfo"
        ours, theirs = getattr(tw, name)(dtype), getattr(np, name)(dtype)
        for field, value in dataclasses.asdict(ours).items():
            assert value == getattr(theirs, field)
            assert field == "dtype" or type(value) in (int, float)
    assert tw.finfo(np.ones(1, "float32")).tiny == 2**-126


def test_inspection_lists_the_servers_devices_without_waiting(session):
    info, before = tw.__array_namespace_info__(), session.stats().round_trips
    assert [device.name for device in info.devices()] == ["cpu:0", "cpu:1", "cpu:2"]
    assert info.default_device() == tw.ones(1).device
    theirs = np.__array_namespace_info__()
    assert info.default_dtypes(device="cpu:1") == theirs.default_dtypes()
    for kind in None, *KINDS[:-1]:
        assert info.dtypes(kind=kind) == theirs.dtypes(kind=kind)
    assert tw.ones((1,) * info.capabilities()["max dimensions"]).ndim == 32
    assert session.stats().round_trips == before


@pytest.mark.parametrize("indexing", ["xy", "ij"])
@pytest.mark.parametrize("sparse", [False, True])
def test_meshgrid_is_numpys(session, indexing, sparse):
    axes = [np.arange(2.0), np.arange(3, dtype="int8"), np.ones((2, 2), bool), np.ones(0)]
    for count in range(len(axes) + 1):
        found = tw.meshgrid(*map(tw.asarray, axes[:count]), indexing=indexing, sparse=sparse)
        expected = np.meshgrid(*axes[:count], indexing=indexing, sparse=sparse)
        for actual, wanted in zip(found, expected, strict=True):
            assert_same(actual, wanted)


def test_meshgrid_copies_unless_told_not_to(session):
    x = tw.zeros(2)
    copied, viewed = (tw.meshgrid(x, [1], copy=copy)[0] for copy in (True, False))
    x += 1
    assert_same(copied, [[0.0, 0.0]])
    assert_same(viewed, [[1.0, 1.0]])


def test_broadcast_arrays_gives_views_and_uploads_beside_them(session):
    x = tw.zeros((2, 1), device="cpu:1")
    first, second = tw.broadcast_arrays(x, [1, 2, 3])
    x += 1
    assert_same(first + second, [[2.0, 3.0, 4.0]] * 2)
    assert tw.broadcast_arrays() == ()
    assert tw.broadcast_shapes((2, 1), 3, [1, 1, 1]) == (1, 2, 3)


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64"])
@pytest.mark.parametrize("descending", [False, True])
def test_a_stable_sort_keeps_the_order_of_signed_zeros(session, dtype, descending):
    rows = np.random.default_rng(0).choice([-1.0, -0.0, 0.0, 1.0], (3, 300))
    expected = [sorted(row, reverse=descending) for row in rows]
    found = tw.sort(tw.asarray(rows.T.astype(dtype)), axis=0, descending=descending)
    assert_same(tw.signbit(tw.real(found)).T, np.signbit(expected))


def test_each_nan_is_unique_and_results_have_names(session):
    found = tw.unique_all(tw.asarray([np.nan, 2, np.nan, 2]))
    assert_same(found.values, [2, np.nan, np.nan])
    assert_same(found.indices, [1, 0, 2])
    assert_same(found.inverse_indices, [1, 0, 2, 0])
    assert_same(found.counts, [2, 1, 1])


@pytest.mark.parametrize("dtype", dtypes.HALF, ids=str)
def test_16_bit_floats_accumulate_in_float32(session, dtype):
    assert float(tw.cumulative_sum(tw.ones(4096, dtype=dtype))[-1]) == 4096
    assert float(tw.std(tw.tile(tw.asarray([-512, 512], dtype=dtype), 4096))) == 512
    assert float(tw.round(tw.asarray(1024, dtype=dtype), 3)) == 1024


def test_a_variance_with_no_degrees_of_freedom_is_nan(session):
    assert_same(tw.var(tw.asarray([1.0, 2.0]), correction=2), np.nan)


@pytest.mark.parametrize("dtype", ["int16", "float32", "bfloat16"])
@pytest.mark.parametrize("target", range(3))
def test_clip_can_write_into_any_of_its_operands(session, dtype, target):
    operands = [tw.asarray(each, dtype=dtype) for each in ([0, 5, 9], [1, 1, 1], [7, 7, 7])]
    assert tw.clip(*operands, out=operands[target]) is operands[target]
    assert_same(operands[target].astype("int64"), [1, 5, 7])


def test_round_can_write_in_place(session):
    x = tw.asarray([0.25, 1.75])
    assert_same(tw.round(x, 1, out=x), [0.2, 1.8])
    assert_same(tw.round(x, out=x), [0.0, 2.0])


def test_huge_settings_cost_nothing(session):
    x = tw.asarray([[1, 2], [3, 4]])
    assert tw.diff(x, n=10**9).shape == (2, 0)
    assert_same(tw.roll(x, 10**30 + 1, axis=1), [[2, 1], [4, 3]])
    assert_same(tw.tril(x, k=-(10**30)) + tw.triu(x, k=10**30), [[0, 0], [0, 0]])
    assert np.asarray(tw.tile(x, (10**12, 0))).shape == (2 * 10**12, 0)


@pytest.mark.parametrize(
    "name",
    ["var", "sort", "argsort", "unique_all", "cumulative_sum", "diff", "count_nonzero", "round"],
)
def test_a_huge_broadcast_view_is_refused_before_the_kernel_runs(session, name):
    huge = tw.broadcast_to(tw.ones(1), (10**12,))
    with pytest.raises((errors.AllocationError, errors.LimitError), match=f"^{name}: "):
        tw.synchronize(getattr(tw, name)(huge))


@pytest.mark.parametrize(
    ("kind", "message", "function"),
    [
        (errors.DTypeError, "finfo: type is int8, and must be", lambda: tw.finfo("int8")),
        (errors.DTypeError, "iinfo: type is bool, and must be", lambda: tw.iinfo(bool)),
        (errors.InvalidValueError, "isdtype: 'f' is not a kind", lambda: tw.isdtype(tw.int8, "f")),
        (errors.InvalidValueError, "result_type: needs at least one", tw.result_type),
        (errors.SignatureError, "can_cast: takes a dtype or an", lambda: tw.can_cast(1, int)),
        (errors.InvalidValueError, "can_cast: 'no' is not", lambda: tw.can_cast(int, int, "no")),
        (errors.InvalidValueError, "meshgrid: 'yx' is not", lambda: tw.meshgrid(indexing="yx")),
        (errors.ShapeError, "broadcast_shapes: shapes", lambda: tw.broadcast_shapes(2, 3)),
        (
            errors.SignatureError,
            "broadcast_shapes: args is a str",
            lambda: tw.broadcast_shapes("ab"),
        ),
    ],
)
def test_a_function_that_is_no_op_names_itself_in_its_errors(kind, message, function):
    with pytest.raises(kind, match=f"^{message}"):
        function()
