"""The ops of `tensorwire.scipy`, called as the wire has them. `tests/client/scipy` has more."""

import functools

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.ndimage as ndi
import scipy.signal
import scipy.sparse
import scipy.sparse.linalg
import scipy.spatial.distance

from support.op_samples import call, samples
from tensorwire._scipy.support import run
from tensorwire_api import dtypes
from tensorwire_api.ops import OPS
from tensorwire_api.ops.scipy.signal import PRECISE

FLOATS = dtypes.float32, dtypes.float64
FOOT = np.array([[1, 0, 1], [0, 1, 1]], bool)


def of(name, oracle, over, *generators, tolerance=30):
    """Each generator gives one call from a `Make`."""
    function = functools.partial(run, OPS[name])
    samples(name, oracle=oracle, over=over, function=function, tolerance=tolerance)(
        lambda make: (each(make) for each in generators)
    )


def image(name, *generators, oracle=None, over=dtypes.FLOAT):
    of(f"ndimage.{name}", oracle or getattr(ndi, name), over, *generators)


image("correlate1d", lambda make: call(make(4, 5), make(3), 0, mode="wrap", origin=1))
image(
    "correlate",
    lambda make: call(make(4, 5), make(2, 3), origin=(0, 1), mode="constant", cval=2.0),
    over=(*dtypes.FLOAT, dtypes.int32),
)
for name in "uniform", "minimum", "maximum":
    image(f"{name}_filter1d", lambda make: call(make(4, 5), 3), over=(*dtypes.FLOAT, dtypes.uint8))
for name in "grey_erosion", "grey_dilation":
    image(
        name,
        lambda make: call(make(4, 5), FOOT, origin=(0, 1), structure=make(2, 3)),
        oracle=lambda x, foot, name=name, **rest: getattr(ndi, name)(x, None, foot, **rest),
    )
image(
    "rank_filter",
    lambda make: call(make(4, 5), FOOT, origin=(0, 0), rank=1),
    lambda make: call(make(9), np.ones(3, bool), origin=(1,), rank=-2),
    oracle=lambda x, foot, origin, rank: ndi.rank_filter(x, rank, None, foot, origin=origin[-1]),
    over=(*dtypes.FLOAT, dtypes.int16),
)
for name in "binary_erosion", "binary_dilation":
    image(
        name,
        lambda make: call(make(6, 7), FOOT, origin=(0, 0), border_value=True),
        lambda make: call(make(6, 7), np.eye(3) > 0, origin=(0, 0), iterations=2, mask=make(6, 7)),
        over=dtypes.BOOL,
    )
image("label", lambda make: call(make(6, 7), np.ones((3, 3), bool)), over=dtypes.BOOL)
image(
    "nearest_background",
    lambda make: call(np.arange(12).reshape(3, 4) % 11 > 0, (1.0, 1.7)),
    oracle=lambda x, sampling: ndi.distance_transform_edt(x, sampling, False, True),
    over=dtypes.BOOL,
)


def regions(make):
    return call(make.exactly(make.rng.permutation(12)), np.arange(12) % 3, np.array([2, 0]))


for name in "sum_labels", "mean", "variance", "median":
    image(name, regions, over=(*FLOATS, dtypes.int64))
for name in "minimum_position", "maximum_position":
    oracle = getattr(ndi, name)
    image(
        name,
        regions,
        oracle=lambda *each, f=oracle: np.ravel(f(*each)),
        over=(*FLOATS, dtypes.int64),
    )
image("spline_filter1d", lambda make: call(make(4, 5), 3, 0), over=FLOATS)
image(
    "map_coordinates",
    lambda make: call(make(4, 5), make(2, 6) + 1 / 16, mode="mirror"),
    over=FLOATS,
)
image(
    "affine_transform",
    lambda make: call(make(4, 5), make(2, 2) / 4, make(2), (3, 4), mode="nearest"),
    over=FLOATS,
)
image(
    "zoom",
    lambda make: call(make(4, 5), (8, 10), mode="grid-constant", cval=2.0, grid_mode=True),
    oracle=lambda x, _, **settings: ndi.zoom(x, 2, **settings),
    over=FLOATS,
)

of(
    "signal.correlate",
    lambda x, w: scipy.signal.correlate(x, w.conj(), "valid", "direct"),
    (*PRECISE, dtypes.int32),
    lambda make: call(make(5, 6), make(2, 3)),
    lambda make: call(make(5, 6), make(5, 5)),
)
of(
    "signal.lfilter",
    lambda b, a, x, zi: scipy.signal.lfilter(b, a, x, zi=zi),
    PRECISE,
    lambda make: call(make(3), make.exactly([2, 1]), make(2, 9), make(2, 2)),
)
of(
    "signal.sosfilt",
    lambda sos, x, zi: scipy.signal.sosfilt(sos, x, zi=zi),
    PRECISE,
    lambda make: call(make.exactly([[1, 2, 1, 1, 0.5, 0.25]] * 2), make(3, 9), make(2, 3, 2)),
)
of("signal.upfirdn", scipy.signal.upfirdn, PRECISE, lambda make: call(make(4), make(2, 7), 3, 2))
of(
    "signal.get_window",
    lambda name, n, given: scipy.signal.get_window((name, *given), n),
    FLOATS[1:],
    lambda make: call("tukey", 8, (0.5,)),
)
for name in "dct", "dst":
    kinds = [lambda make, kind=kind: call(make(3, 6), kind) for kind in (1, 2, 3, 4)]
    of(f"fft.{name}", getattr(scipy.fft, name), FLOATS, *kinds)
of(
    "spatial.cdist",
    scipy.spatial.distance.cdist,
    (dtypes.float64, dtypes.int32),
    lambda make: call(make(3, 4), make(5, 4), "cityblock"),
)
of("spatial.pdist", scipy.spatial.distance.pdist, FLOATS, lambda make: call(make(5, 3)))


def regular(make):
    return make(4, 4) + make.exactly(20 * np.eye(4)[::-1])


def lu_factor(x):
    return *scipy.linalg.lu_factor(x), np.argsort(scipy.linalg.lu(x, p_indices=True)[0])


of("linalg.lu_factor", lu_factor, PRECISE, lambda make: call(regular(make)))
of(
    "linalg.lu_solve",
    lambda lu, pivots, b: scipy.linalg.lu_solve((lu, pivots), b),
    PRECISE,
    lambda make: call(regular(make)[::-1], np.array([2, 3, 2, 3]), make(4, 2)),
)
of(
    "linalg.solve_triangular",
    scipy.linalg.solve_triangular,
    PRECISE,
    lambda make: call(regular(make)[::-1], make(4, 2), "C", lower=True),
)
of(
    "linalg.qr_pivoted",
    lambda x: scipy.linalg.qr(x, mode="economic", pivoting=True),
    PRECISE,
    lambda make: call(make(5, 3)),
)
of("linalg.expm", scipy.linalg.expm, PRECISE, lambda make: call(make(2, 4, 4) / 2), tolerance=300)


def parts(dense):
    found = scipy.sparse.csr_array(dense)
    return found.data, found.indices, found.indptr


def whole(matrix, columns=None):
    return scipy.sparse.csr_array(matrix, (len(matrix[2]) - 1, columns or len(matrix[2]) - 1))


def thin(make, *shape):
    return parts(make(*shape) * (make.rng.random(shape) < 0.5))


def chain(make):
    return parts(make.exactly(np.diag(np.arange(3.0, 9)) - np.eye(6, k=1) - np.eye(6, k=-1)))


NUMBERS = *PRECISE, dtypes.int32
of(
    "sparse.compress",
    lambda data, row, column, *shape: parts(
        scipy.sparse.coo_array((data, (row, column)), shape).toarray()
    ),
    NUMBERS,
    lambda make: call(make(4, low=1), np.array([2, 0, 2, 2]), np.array([1, 3, 0, 1]), 3, 4),
)
of(
    "sparse.expand",
    lambda matrix, columns: whole(matrix, columns).tocoo().row,
    FLOATS,
    lambda make: call(thin(make, 4, 5), 5),
)
of(
    "sparse.dot",
    lambda matrix, x, n, transposed: (whole(matrix, n).T if transposed else whole(matrix, n)) @ x,
    NUMBERS,
    lambda make: call(thin(make, 4, 5), make(5), 5, transposed=False),
    lambda make: call(thin(make, 4, 5), make(4, 2), 5, transposed=True),
)
of(
    "sparse.combine",
    lambda a, b, n, ufunc: parts(getattr(np, ufunc)(whole(a, n).toarray(), whole(b, n).toarray())),
    NUMBERS,
    lambda make: call(thin(make, 4, 5), thin(make, 4, 5), 5, "subtract"),
    lambda make: call(thin(make, 4, 5), thin(make, 4, 5), 5, "multiply"),
)
of(
    "sparse.product",
    lambda a, b, n: parts(whole(a, 5).toarray() @ whole(b, n).toarray()),
    NUMBERS,
    lambda make: call(thin(make, 4, 5), thin(make, 5, 3), 3),
)
for name in "cg", "gmres":
    of(
        f"sparse.{name}",
        lambda matrix, b, *_, **__: (np.linalg.solve(whole(matrix).toarray(), b), np.int64(0)),
        PRECISE,
        lambda make: call(chain(make), make(6), 50, rtol=50 * float(np.finfo(make.dtype).eps)),
    )
of(
    "sparse.spsolve",
    lambda matrix, b: np.linalg.solve(whole(matrix).toarray(), b),
    PRECISE,
    lambda make: call(chain(make), make(6, 2)),
)
of(
    "sparse.eigsh",
    lambda matrix, k, v0: scipy.sparse.linalg.eigsh(whole(matrix), k, v0=v0, ncv=6),
    FLOATS,
    lambda make: call(chain(make), 2, v0=make(6, low=1)),
)
