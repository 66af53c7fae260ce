"""`tensorwire.scipy.ndimage` against SciPy."""
# ruff: noqa: E501

import numpy as np
import pytest

import tensorwire as tw
from support.scipy_parity import check, table
from tensorwire import errors
from tensorwire.scipy import ndimage

FILTERS = """
    ndimage.<correlate1d|convolve1d>(x, <taps|taps[:4]|[1, 2]>, <0|-1>, mode=<MODE>, cval=2, origin=<0|-1>)
    ndimage.<correlate|convolve>(x, w, mode=<MODE>, cval=2, origin=<0|(1, -2)>, output=<None|np.float64>)
    ndimage.<correlate|convolve>(cube, <w|w * (1 + 2j)>, axes=<(0, 2)|(2, 1)>, origin=(1, 0))
    ndimage.<correlate1d|convolve1d>(x + 0.0, taps * (1 + 2j), mode='grid-wrap')
    ndimage.gaussian_filter1d(x, <1.3|4>, 0, <0|1|2|3>, np.float64, <MODE>)
    ndimage.gaussian_filter(x, <0|1.5|(0, 2)>, mode=<'constant'|('wrap', 'nearest')>, <truncate=2|radius=(2, 3)>)
    ndimage.gaussian_filter(cube + 0.0, (1, 2), (1, 0), axes=(2, 0))
    ndimage.<gaussian_laplace|gaussian_gradient_magnitude>(x + 0.0, <1|(1, 2)>, mode=<'reflect'|('wrap', 'nearest')>, truncate=3)
    ndimage.<gaussian_laplace|gaussian_gradient_magnitude>(cube + 0.0, 1.5, axes=<1|(0, 2)>)
    ndimage.<sobel|prewitt>(<x|cube>, <0|-1>, mode=<MODE>)
    ndimage.laplace(cube, <None|np.float64>, <MODE>, axes=<None|(0, 2)>), ndimage.laplace(x, axes=())
    ndimage.<uniform|minimum|maximum>_filter1d(x, <1|4|20>, 0, mode=<MODE>, cval=3)
    ndimage.<uniform|minimum|maximum>_filter(cube, <3|(1, 2, 4)>, mode=<'constant'|('wrap', 'mirror', 'nearest')>, origin=<0|(0, -1, 1)>)
    ndimage.<minimum|maximum|median>_filter(x, footprint=<foot|np.ones((2, 3))>, mode=<MODE>, cval=3, origin=<0|(-1, 1)>)
    ndimage.<minimum|maximum|median>_filter(cube, <(2, 3)|None, foot>, axes=(0, 2), output=np.float64)
    ndimage.rank_filter(x, <0|2|-2|-1|70>, <3|footprint=foot>)
    ndimage.percentile_filter(x, <0|30|-20|100|101>, (2, 3))
    ndimage.median_filter(v, <1|4|9>, mode=<MODE>, cval=<0|3>)
    ndimage.rank_filter(v, 1, 5, origin=<-2|2>)
    ndimage.<grey_erosion|grey_dilation|grey_opening|grey_closing>(x, <(2, 3)|footprint=foot|structure=k|footprint=foot, structure=k>, origin=<0|(-1, 0)>, mode=<'reflect'|'constant'>)
    ndimage.<morphological_gradient|morphological_laplace|white_tophat|black_tophat>(x, <3|footprint=foot>, output=<None|xp.empty_like(x)>)
    (ndimage.uniform_filter(x, output=x) is x, ndimage.white_tophat(mask, 2), ndimage.median_filter(mask, 3))
    (ndimage.<grey_opening|grey_closing|white_tophat|black_tophat>(mask, structure=np.ones((3, 3), bool)) != 0, ndimage.sobel(mask) != 0)
    ndimage.<gaussian_filter|uniform_filter|median_filter|grey_erosion>(x[:0], 3)
"""
BINARY = """
    ndimage.<binary_erosion|binary_dilation>(mask, <None|foot>, <1|2|3>, <None|mask[::-1]>, border_value=<0|1>, origin=<0|(1, -1)>, brute_force=True)
    ndimage.<binary_erosion|binary_dilation>(<solid|gappy>, iterations=<0|2>)
    ndimage.<binary_opening|binary_closing>(solid, <None|foot>, <1|2>, axes=(0, 2), brute_force=True)
    (ndimage.binary_fill_holes(<mask|solid>), ndimage.binary_propagation(mask & (labels == 1), np.ones((3, 3)), mask))
    ndimage.binary_hit_or_miss(mask, <None|[[1, 0, 1]]|[[1, 1]], [[1], [0]], origin2=0>, origin1=<0|(0, -1)>)
    (ndimage.binary_erosion(mask, output=x), ndimage.binary_dilation(mask[0, 0]))
    (ndimage.generate_binary_structure(<0|1|3>, <0|2>).tolist(), ndimage.iterate_structure(<foot|foot[:, :3]>, <1|3>))
    ndimage.label(<mask|solid|gappy|mask[0]|mask[:0]|mask[0, 0]>)
    ndimage.label(mask, np.<ones((3, 3))|eye(3)>, <None|np.uint8|xp.zeros((7, 9), int)>)
    ndimage.distance_transform_edt(<mask|solid|mask[0]|solid[None]|mask + True>, <None|0.5>)
    ndimage.distance_transform_edt(mask, (1, 2.7), <BOOL>, True)
    ndimage.distance_transform_edt(mask, distances=x)
"""
MEASUREMENTS = """
    ndimage.<sum_labels|mean|variance|standard_deviation|median|minimum|maximum>(x<|, labels|, labels, 2|, labels, [3, 1, 1]|, labels[0], [0, 1]|, labels * 1000 - 1000, [-1000, 3000]|, labels / 2, [0.5, 2]>)
    ndimage.<sum|mean|variance|minimum|maximum>(x, labels, [[7, 1], [-1, 100]])
    ndimage.<minimum_position|maximum_position|extrema|center_of_mass>(distinct<|, labels|, labels, 2|, labels, xp.arange(1, 5)>)
    ndimage.<minimum|maximum|median>(xp.where(mask, x, np.nan), labels, <1|[1, 2]>)
    ndimage.maximum([1, np.inf, np.nan, 2, np.inf], [1, 1, 1, 2, 2], [1, 2])
    ndimage.histogram(x, 1, 8, 7<|, labels|, labels, 2>)
    [*ndimage.histogram(x, 0, 6, 3, labels, [3, 1, 3])]
    ndimage.find_objects(<labels|labels * 2|labels[:2, :2] * 0|solid * 1>, <0|3>)
"""
TRANSFORMS = """
    ndimage.map_coordinates(x, places, np.float64, <0|1|3|5>, <SPLINE>, 2)
    ndimage.map_coordinates(x, <places|[[1, 2], [3, 4]]|places[:1]>, prefilter=<BOOL>)
    ndimage.map_coordinates(x, xp.where(places > 9, np.<nan|inf>, places), cval=5)
    ndimage.shift(x, <1|(0.3, -2.6)>, np.float64, <0|1|3>, <SPLINE>, 2)
    (ndimage.shift(x[:1], 0.4, mode='wrap'), ndimage.shift(xp.tile(v.real + 0.0, 300), 0.5))
    ndimage.zoom(x.real, <1.7|(0.45, 2)|0.1>, np.float64, <1|3>, <SPLINE>, 2, grid_mode=<BOOL>)
    ndimage.zoom(cube, <2|1|0>, order=<0|2>)
    ndimage.rotate(x, <30|90|-135|180>, reshape=<BOOL>, order=<1|3>, mode=<'constant'|'nearest'>, output=np.float64)
    ndimage.rotate(cube, 20, <(1, 0)|(0, -1)|(2, 1)>, order=<0|3>, mode=<'constant'|'reflect'>)
    ndimage.affine_transform(x, <w[:2, :2]|w[0, :2]|w[:2, :3]|[[1, 0.1, 0.31], [0.2, 1, 0.03], [0, 0, 1]]>, <0|(1.1, 2.1)>, <None|(4, 11)>, mode=<'constant'|'mirror'>)
    ndimage.affine_transform(x, w[:2, :1], 3, (6,))
    (ndimage.spline_filter(cube, <2|5>, mode=<'mirror'|'grid-wrap'>), ndimage.spline_filter1d(x, <0|3>, 0, np.float32))
"""


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(
    ("line", "dtypes"), table(FILTERS, "float64", "float32", "uint8", "int64", "complex128")
)
def test_filters_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(("line", "dtypes"), table(BINARY, "float64", "uint8"))
def test_morphology_and_labels_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(
    ("line", "dtypes"), table(MEASUREMENTS, "float64", "float32", "uint8", "int64")
)
def test_measurements_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(
    ("line", "dtypes"), table(TRANSFORMS, "float64", "float32", "uint8", "int64", "complex128")
)
def test_transforms_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("backend", "session")
@pytest.mark.parametrize("name", ["correlate", "minimum_filter", "median_filter"])
def test_a_window_of_many_reflections_reads_only_the_image(name):
    x, window = np.arange(6.0).reshape(2, 3), np.random.default_rng(0).random((41, 51)) < 0.01
    window[0, 1] = window[4, 13] = True
    views = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, [(20,), (25,)], "symmetric"), (41, 51)
    )
    taken = np.sort(views[..., window])
    expected = {"correlate": taken.sum(-1), "minimum_filter": taken[..., 0]}
    found = getattr(ndimage, name)(x, **{"weights" if name == "correlate" else "footprint": window})
    np.testing.assert_array_equal(found.numpy(), expected.get(name, taken[..., window.sum() // 2]))


def test_a_long_vector_is_ranked_in_parts_and_a_footprint_keeps_its_gaps(session):
    x = np.random.default_rng(0).random(150_000)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 2, "symmetric"), 5)
    np.testing.assert_array_equal(ndimage.median_filter(x, 5).numpy(), np.median(windows, 1))
    found = ndimage.median_filter(x, footprint=[1, 0, 1, 0, 1])
    np.testing.assert_array_equal(found.numpy(), np.median(windows[:, ::2], 1))


@pytest.mark.usefixtures("backend", "session")
@pytest.mark.parametrize(
    ("kind", "message", "call"),
    [
        (
            errors.InvalidValueError,
            "NaN",
            lambda x: ndimage.map_coordinates(x, [[np.nan], [0]], mode="wrap"),
        ),
        (errors.InvalidValueError, "NaN", lambda x: ndimage.shift(x, 1e300, mode="nearest")),
        (errors.InvalidValueError, "NaN", lambda x: ndimage.affine_transform(x, [np.nan, 1])),
        (errors.AllocationError, "do not fit", lambda x: ndimage.median_filter(x, 10**6)),
        (errors.AllocationError, "do not fit", lambda x: ndimage.uniform_filter(x, 10**12)),
        (errors.AllocationError, "do not fit", lambda x: ndimage.zoom(x, 10**6)),
        (errors.LimitError, "Gaussian", lambda x: ndimage.gaussian_filter(x, 1e9)),
        (errors.InvalidValueError, "no true", lambda x: ndimage.grey_erosion(x, footprint=x < 0)),
        (errors.InvalidValueError, "not symmetric", lambda x: ndimage.label(x, np.tri(3))[0]),
        (errors.InvalidValueError, "origin 2", lambda x: ndimage.binary_erosion(x, origin=2)),
        (errors.InvalidValueError, "mode is 'edge'", lambda x: ndimage.sobel(x, mode="edge")),
        (errors.SignatureError, "no callback runs", lambda x: ndimage.generic_filter(x, max, 3)),
    ],
)
def test_a_bad_call_gets_a_typed_error(kind, message, call):
    with pytest.raises(kind, match=message):
        call(tw.ones((4, 4))).numpy()
