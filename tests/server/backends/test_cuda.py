"""Where CuPy is not NumPy, and what only a GPU's back end does. On the double, unless --gpu."""

import contextlib
import time

import numpy as np
import pytest
import scipy.special

import tensorwire as tw
from support.harness import MIB, on_the_double
from tensorwire import errors

pytestmark = pytest.mark.cuda

RNG = np.random.default_rng(0)
FLOATS = [1.0, 0.1, 5, -5, 0.0, -0.0, 1e4, np.inf, -np.inf, np.nan]
LARGE = 2**18 + 3  # enough to be fused, and no whole number of packs


@pytest.fixture
def start_on_the_double(start_server, pytestconfig):
    pytest.importorskip("cupy")
    if pytestconfig.getoption("gpu"):
        pytest.skip("needs the double")
    return lambda *flags, then="", **options: start_server(
        *flags, prelude=on_the_double(**options) + then
    )


def assert_same_bits(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    np.testing.assert_array_equal(found, expected, strict=True)
    if expected.dtype.kind == "f":
        np.testing.assert_array_equal(*(np.signbit(x[x == x]) for x in (found, expected)))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64"])
@pytest.mark.parametrize("name", ["floor_divide", "remainder"])
def test_floored_division_is_numpys(session, name, dtype):
    x = np.array(FLOATS if "float" in dtype else [np.iinfo(dtype).min, -7, -1, 0, 2, 7], dtype)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x[:, None], x)
    assert_same_bits(getattr(tw, name)(tw.asarray(x)[:, None], tw.asarray(x)), expected)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64"])
def test_a_shift_by_the_width_or_more_is_numpys(session, dtype):
    x, by = np.array([[-5], [5]]).astype(dtype), np.array([-1, 0, 7, 8, 32, 64, 99]).astype(dtype)
    assert_same_bits(tw.asarray(x) << tw.asarray(by), x << by)
    assert_same_bits(tw.asarray(x) >> tw.asarray(by), x >> by)


def test_our_kernels_read_an_overlapping_input_before_they_write(session):
    x, expected = tw.arange(1.0, 100), np.arange(1.0, 100)
    x[1:] %= x[:-1]
    expected[1:] %= expected[:-1].copy()
    assert_same_bits(x, expected)


def test_an_index_named_twice_gets_one_of_its_values(session):
    x = tw.zeros(3)
    x[[1, -2, 0]] = tw.asarray([5.0, 6, 7])
    assert x.tolist() in ([7, 5, 0], [7, 6, 0])


@pytest.mark.parametrize("axis", [0, -1, (1, 2), (0, 2), None])
def test_small_reductions_take_any_axes_and_keep_a_nan(session, axis):
    host = RNG.normal(size=(3, 5, 300)).astype("float32")
    host[1, 2, 299] = np.nan
    for name in "sum", "mean", "max", "min":
        found, expected = (getattr(xp, name)(xp.asarray(host), axis=axis) for xp in (tw, np))
        np.testing.assert_allclose(np.asarray(found), expected, atol=1e-4, strict=True)


def test_an_int_beyond_64_bits_is_an_operand(session):
    most = tw.asarray([2**64 - 1], dtype="uint64")
    assert [bool(most < 2**64), bool(most == 2**64), bool(most > -(2**70))] == [True, False, True]
    assert float(tw.ones(()) * 10**30) == 1e30


def test_complex_numbers_have_truth_and_spacing(session):
    assert_same_bits(tw.logical_not(tw.asarray([0, 1j])), [True, False])
    assert_same_bits(tw.linspace(0, 2 + 4j, 3), [0, 1 + 2j, 2 + 4j])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_floats_are_summed_in_float32(session, dtype):
    ones = tw.ones(4096, dtype=dtype)
    assert [float(ones.sum()), float(ones.mean()), float(ones @ ones)] == [4096, 1, 4096]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("shapes", [[(3, 5, 64), (64, 7)], [(2, 1, 256, 256), (2, 256, 256)]])
def test_16_bit_products_of_stacks_are_right(session, dtype, shapes):
    a, b = (RNG.integers(-1, 2, shape).astype("float32") for shape in shapes)
    found = tw.asarray(a).astype(dtype) @ tw.asarray(b).astype(dtype)
    assert_same_bits(found.astype("float32"), a @ b)


def test_a_16_bit_product_makes_no_float32_copies(start_cuda_server):
    with start_cuda_server("--device", "cuda:0", "--memory-limit", "3MiB") as server:  # noqa: SIM117
        with tw.connect(server.address):
            x = tw.ones((512, 1024), dtype="float16")
            assert float((x @ x.T)[3, 4]) == 1024


def test_a_matrix_that_cannot_be_factored_says_so_in_numpys_words(session):
    with pytest.raises(errors.LinAlgError, match="solve: Singular matrix"):
        np.asarray(tw.linalg.solve(tw.ones((2, 2)), tw.ones(2)))
    with pytest.raises(errors.LinAlgError, match="cholesky: Matrix is not positive definite"):
        np.asarray(tw.linalg.cholesky(-tw.eye(2)))


def test_factors_multiply_back_to_their_matrix(session):
    host = RNG.normal(size=(2, 4, 4))
    x, linalg = tw.asarray(host + host.mT), tw.linalg
    (u, s, vh), (q, r) = linalg.svd(x), linalg.qr(x)
    products = [u * s[:, None] @ vh, q @ r]
    products += [v * w[:, None] @ linalg.inv(v) for w, v in (linalg.eigh(x), linalg.eig(x))]
    for product in products:
        np.testing.assert_allclose(np.asarray(product), host + host.mT, atol=1e-9)


def test_real_transforms_take_an_odd_offset_and_a_whole_spectrum(session):
    host = RNG.normal(size=(2, 5, 5))
    x = tw.asarray(host)
    np.testing.assert_allclose(np.asarray(tw.fft.rfft2(x[1])), np.fft.rfft2(host[1]), atol=1e-9)
    found = tw.fft.irfft2(tw.fft.fft2(x[0]).T, s=(5, 5))
    np.testing.assert_allclose(np.asarray(found), host[0].T, atol=1e-9)


def test_a_transforms_plan_does_not_keep_its_working_memory(start_cuda_server):
    with start_cuda_server("--device", "cuda:0", "--memory-limit", "96MiB") as server:  # noqa: SIM117
        with tw.connect(server.address):
            assert complex(tw.fft.fft(tw.ones((8, 2**17), dtype="complex64"))[0, 0]) == 2**17
            assert int(tw.ones(90 * MIB, dtype="uint8")[-1]) == 1


def test_random_numbers_have_their_moments_and_repeat_from_a_seed(session):
    rng = tw.random.default_rng(1)
    first, second = (np.asarray(rng.normal(3, 2, 40_000)) for _ in "12")
    np.testing.assert_allclose([first.mean(), first.std()], [3, 2], atol=0.05)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03
    assert_same_bits(tw.random.default_rng(1).normal(3, 2, 40_000), first)


@pytest.mark.parametrize("length", [33, 700, 5001])
def test_row_kernels_combine_many_warps(session, length):
    host = RNG.normal(100, 3, (2, length, 2)).astype("float32")
    x, rows = tw.asarray(host), host[..., 0].astype("float64")
    centred = rows - rows.mean(1, keepdims=True)
    for found, expected in [
        (tw.nn.softmax(x, axis=1), scipy.special.softmax(host.astype("float64"), 1)),
        (tw.nn.log_softmax(x, axis=1), scipy.special.log_softmax(host.astype("float64"), 1)),
        (tw.nn.layer_norm(x[..., 0], length), centred / rows.std(1, keepdims=True)),
        (tw.nn.rms_norm(x[..., 0], length), rows / np.sqrt((rows**2).mean(1, keepdims=True))),
    ]:
        np.testing.assert_allclose(np.asarray(found), expected, rtol=2e-5, atol=2e-5)


def test_transfers_larger_than_the_pinned_buffers_arrive_whole(session, cuda_devices):
    host = np.arange(5 * MIB, dtype="int32").reshape(-1, 2**10)
    x = tw.asarray(host, device="cpu:0").to_device("cuda:0")
    for device in cuda_devices[1:]:
        np.testing.assert_array_equal(np.asarray(x.T.to_device(device)), host.T)


def test_a_copy_to_a_peer_follows_the_upload_that_was_queued(session, cuda_devices):
    assert_same_bits(tw.asarray([1, 2, 3]).to_device(cuda_devices[1]), [1, 2, 3])


def test_cached_bytes_are_reported_apart_and_given_up_at_the_limit(start_cuda_server):
    with start_cuda_server("--device", "cuda:0", "--memory-limit", "16MiB") as server:  # noqa: SIM117
        with tw.connect(server.address) as session:
            tw.ones(10 * MIB, dtype="uint8")
            (device,) = session.devices()
            assert (device.memory_used, device.memory_total) == (0, 16 * MIB)
            assert device.memory_cached >= 10 * MIB
            kept = tw.ones(12 * MIB, dtype="uint8")
            (device,) = session.devices()
            assert device.memory_used == kept.size
            assert device.memory_cached <= 4 * MIB
            with pytest.raises(errors.AllocationError):
                np.asarray(kept + 1)


def test_a_gpu_lists_its_hardware(session):
    gpu = session.devices()[0]
    assert float(gpu.compute_capability) >= 5
    assert all([gpu.model, gpu.multiprocessors, gpu.core_clock_khz, gpu.memory_clock_khz])


@pytest.mark.slow
@pytest.mark.parametrize("peers", [True, False])
def test_gpus_that_are_not_peers_need_host_staging(start_on_the_double, peers):
    flags = "--device", "cuda:0,cuda:1", "--no-host-staging"
    with tw.connect(start_on_the_double(*flags, peers=peers).address):
        copy = tw.arange(6)[::-2].to_device("cuda:1")
        if peers:
            assert_same_bits(copy, [5, 3, 1])
        else:
            with pytest.raises(errors.NoSyncRouteError):
                np.asarray(copy)


def program(x, y):
    """Broadcasts, scalars, mixed dtypes, views and in-place updates, with several live results."""
    gelu = 0.5 * x * (1 + tw.tanh(0.79788 * (x + 0.044715 * x**3)))
    counts = ((y * 100 + 27) // 3 << 2) - y
    picked = tw.where((x > 0) & (y != 2), x % 0.3, -tw.maximum(x, y))
    x[1:] *= tw.exp(x[:-1] / 7) + x[0]
    x[::-1] += counts.astype(x.dtype)
    return gelu, counts, picked, x


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_fused_chain_gives_the_bits_of_its_ops(session, dtype):
    x, y = RNG.normal(size=LARGE).astype(dtype), RNG.integers(-3, 4, LARGE).astype("int8")
    fused = program(tw.asarray(x), tw.asarray(y))
    with tw.connect(session.address, eager=True):  # where nothing is fused
        alone = [np.asarray(each) for each in program(tw.asarray(x), tw.asarray(y))]
    for found, expected in zip(fused, alone, strict=True):
        assert_same_bits(found, expected)


def test_a_fusion_group_is_one_kernel_whatever_its_scalars(start_on_the_double):
    spy = """
import sys
from tensorwire_server.backends import cuda_compiler as c
c.launch = lambda *a, f=c.launch: print("launch", hash(a[0]), file=sys.stderr) or f(*a)
"""
    server = start_on_the_double("--device", "cuda:0", then=spy)
    with tw.connect(server.address):
        x, before = tw.zeros(LARGE), len(server.log)
        for scale in 2.0, 3.0:
            assert float((tw.exp(tw.sin(x)) * scale + 1)[5]) == scale + 1
    first, second = [line for line in server.log[before:].splitlines() if "launch" in line]
    assert first == second


def test_scans_and_integer_products_past_cupys_limits_are_made_in_parts(start_on_the_double):
    lowered = """
from support.cupy_double import differences
from tensorwire_server.kernels import matrices, scans
differences.MOST_SCANNED = scans.MOST_SCANNED = 50
differences.MOST_ROWS = matrices.MOST_INTEGER_ROWS = 7
"""
    host = RNG.integers(-2, 3, (3, 20, 9))
    with tw.connect(start_on_the_double("--device", "cuda:0", then=lowered).address):
        for axis in 0, 1, -1, None:
            for name in "cumsum", "cumprod", "nancumsum":
                function = getattr(np, name)
                assert_same_bits(
                    function(tw.asarray(host + 0.5 * (name[0] == "n")), axis),
                    function(host + 0.5 * (name[0] == "n"), axis),
                )
        assert_same_bits(tw.unique_inverse(tw.asarray(host))[1], np.unique_inverse(host)[1])
        for a, b in (
            (host, host.mT),
            (host[0], host[0, 0]),
            (host[0, 0], host.mT),
            (host > 0, host[0].T > 0),
        ):
            assert_same_bits(tw.asarray(a) @ tw.asarray(b), a @ b)


def test_they_are_right_at_their_real_limits(session, pytestconfig):
    if not pytestconfig.getoption("gpu"):
        pytest.skip("needs a GPU with 40 GB")
    totals = tw.cumulative_sum(tw.ones((2**22 + 1, 513), dtype="int32"), axis=1, dtype="int32")
    assert bool((totals == tw.arange(1, 514, dtype="int32")).all())
    rows = tw.ones((8_400_000, 2), dtype="int32") @ tw.ones((2, 2), dtype="int32")
    assert bool((rows == 2).all())


def test_many_sessions_share_few_library_handles(server):
    """The double refuses more than ten threads with handles."""
    with contextlib.ExitStack() as stack:
        for _ in range(16):
            stack.enter_context(tw.connect(server.address))
            x = tw.eye(3)
            for found in (
                x @ x,
                tw.linalg.inv(x),
                tw.nn.linear(x, x),
                tw.fft.ifft(tw.fft.fft(x)).real,
            ):
                np.testing.assert_allclose(np.asarray(found), np.eye(3), atol=1e-9)


def test_a_library_that_finds_no_memory_gets_the_pools_and_so_does_an_idle_system(
    start_on_the_double,
):
    starved = "\nfrom support.cupy_double import runtime\nruntime.state.starved = True"
    server = start_on_the_double("--device", "cuda:0", then=starved)
    with tw.connect(server.address) as session:
        assert session.devices()[0].memory_total == 3 * 2**30  # of the double's 4 GiB
        tw.ones(MIB)
        assert float(tw.ones(3) @ tw.ones(3)) == 3
        tw.ones(MIB)
        assert session.devices()[0].memory_cached >= 8 * MIB
        time.sleep(3.2)
        assert session.devices()[0].memory_cached == 0


def test_a_file_is_loaded_through_the_pinned_buffers(start_cuda_server, tmp_path):
    """The double's `asarray` takes no host array."""
    (tmp_path / "shared").mkdir()
    np.save(tmp_path / "shared/x.npy", host := np.arange(3 * MIB).reshape(3, -1).T)
    with start_cuda_server("--device", "cuda:0", "--data-dir", tmp_path) as server:  # noqa: SIM117
        with tw.connect(server.address) as session:
            assert_same_bits(session.load("shared/x.npy"), host)
