"""What the ops beyond the standard do that a comparison of results cannot show."""

import numpy as np
import pytest

import tensorwire as tw


def test_allclose_and_array_equal_give_bools_and_download_only_those(session):
    host = np.array([1.0, np.nan, 3.0] * 1000)
    x = tw.asarray(host)
    assert tw.allclose(x, x + 1e-9, equal_nan=True) is True
    assert tw.allclose(x, x + 1e-9) is False
    assert tw.allclose(x, x + 0.5, 0, 0.6, True) is True
    assert tw.array_equal(x, host, equal_nan=True) is True
    assert tw.array_equal(x, x) is False
    assert tw.array_equal([1], x[:1]) is True
    assert session.stats().bytes_downloaded < 100


@pytest.mark.parametrize("other", [[1], [[1, 1]], 1, [1, [1]]])
def test_array_equal_does_not_broadcast(session, other):
    assert tw.array_equal(tw.ones(2), other) is False


def test_nan_to_num_without_a_copy_writes_through_a_view(session):
    x = tw.asarray([np.nan, np.nan, 2.0])
    tail = x[1:]
    assert tw.nan_to_num(tail, False, -1) is tail
    np.testing.assert_array_equal(np.asarray(x), [np.nan, -1, 2])


def test_sliding_windows_are_a_read_only_view(session):
    x = tw.arange(4)
    windows = tw.lib.stride_tricks.sliding_window_view(x, 3)
    x[2] = 9
    assert np.asarray(windows).tolist() == [[0, 1, 9], [1, 9, 3]]
    with pytest.raises(tw.errors.InvalidValueError, match="read-only"):
        windows[0, 0] = 1


def test_scatter_add_writes_nothing_if_an_index_is_out_of_range(session):
    x = tw.zeros(3)
    tw.scatter_add(x, [0, 1, 3], 1)
    with pytest.raises(tw.errors.IndexOutOfRangeError):
        np.asarray(x)
    x.clear_error()
    assert np.asarray(x).tolist() == [0, 0, 0]


def test_scatter_add_reads_its_index_and_values_before_it_writes(session):
    x = tw.asarray([1, 2, 0])
    assert tw.scatter_add(x, x, x) is x
    assert np.asarray(x).tolist() == [1, 3, 2]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_floats_accumulate_in_float32(session, dtype):
    ones, first = tw.ones((4096, 2), dtype=dtype), tw.zeros(4096, dtype="int64")
    assert float(tw.scatter_add(tw.zeros(1, dtype=dtype), first, 1)[0]) == 4096
    assert float(tw.nansum(ones, 0)[0]) == float(tw.nancumsum(ones, 0)[-1, 0]) == 4096
    assert float(tw.nn.linear(ones.T, ones.T)[0, 0]) == 4096
    assert float(tw.nn.avg_pool2d(ones[None], (4096, 1))[0, 0, 0]) == 1


def test_a_quantile_that_falls_on_an_element_is_not_spoilt_by_an_infinite_neighbour(session):
    assert np.asarray(tw.quantile([1, 2, np.inf], [0.5, 1])).tolist() == [2, np.inf]


def test_softmax_takes_integers_and_does_not_overflow(session):
    assert tw.nn.softmax([1000, 1000]).tolist() == [0.5, 0.5]
    assert tw.nn.log_softmax(np.array([0, 255], "uint8")).tolist() == [-255, 0]
