"""`scipy.spatial.distance`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.dispatch import beside
from tensorwire._numpy.normalize import (
    Operand,
    Out,
    normalized,
)
from tensorwire._numpy.operands import (
    as_double,
    as_matrix,
    holds,
)
from tensorwire._scipy.support import (
    as_real,
    refuse_callback,
    run,
)
from tensorwire_api import errors
from tensorwire_api.ops.scipy import distance
from tensorwire_api.schema.checks import require_at_least, require_ndim

__all__ = ["cdist", "pdist", "squareform"]

_ALIASES = {
    "chebyshev": "ch cheb cheby chebychev",
    "cityblock": "c cb cblock",
    "correlation": "co",
    "cosine": "cos",
    "euclidean": "e eu euclid",
    "hamming": "h ha hamm matching",
    "jaccard": "j ja jacc",
    "jensenshannon": "js",
    "mahalanobis": "mah mahal",
    "minkowski": "m mi pnorm",
    "seuclidean": "s se",
    "sqeuclidean": "sqe sqeuclid",
}
_NAMES = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}


def _settings(rows: Sequence[Array], metric: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Those of the op. A variance or covariance that is not given is that of all the rows."""
    refuse_callback("metric", metric)
    for x in rows:
        require_ndim(2, X=x._spec)
    metric = _NAMES.get(str(metric).lower(), str(metric).lower())
    weights = given.pop({"seuclidean": "V", "mahalanobis": "VI"}.get(metric, "w"), None)
    p = as_real(given.pop("p", 2), "p") if metric == "minkowski" else 2.0
    for name in given:
        raise errors.SignatureError(
            "{metric} has no parameter {argument}", metric=metric, argument=name
        )
    if weights is not None:
        weights = beside(Array, [rows[0], weights])[1]
    elif metric == "seuclidean":
        weights = as_double(xp.concatenate(rows)).var(0, ddof=1)
    elif metric == "mahalanobis":
        every = as_double(xp.concatenate(rows))
        require_at_least(every.shape[1] + 1, **{"without VI, the number of rows": len(every)})
        weights = xp.linalg.inv(as_matrix(xp.cov(every.T)))
    if metric == "seuclidean":
        metric, weights = "euclidean", 1 / as_double(weights)
    return {"metric": metric, "p": p, "weights": weights}


@normalized
def cdist(
    XA: Operand, XB: Operand, metric: Any = "euclidean", *, out: Out = None, **kwargs: Any
) -> Array:
    """The distance from each row of `XA` to each row of `XB`."""
    return run(distance.cdist, XA, XB, **_settings([XA, XB], metric, kwargs))


@normalized
def pdist(X: Operand, metric: Any = "euclidean", *, out: Out = None, **kwargs: Any) -> Array:
    """The distance between each two rows of `X`, as a vector."""
    return run(distance.pdist, X, **_settings([X], metric, kwargs))


def _row_starts(side: int, x: Array) -> Array:
    """Where each row's distances to the later rows start in the vector."""
    rows = xp.arange(side, device=x.device)
    return rows * (2 * side - rows - 1) // 2


@normalized
def squareform(X: Operand, force: Any = "no", checks: Any = True) -> Array:
    """The matrix of a vector of distances, or the vector of a matrix. `checks` waits."""
    if X.ndim not in {"tomatrix": (1,), "tovector": (2,)}.get(str(force).lower(), (1, 2)):
        raise errors.ShapeError(
            "shape {shape} does not suit force='{force}'", shape=X.shape, force=force
        )
    side = len(X) if X.ndim == 2 else math.isqrt(2 * X.size) + 1
    if X.shape not in ((side, side), (side * (side - 1) // 2,)):
        raise errors.ShapeError(
            "shape {shape} is not that of distances between rows", shape=X.shape
        )
    starts, places = _row_starts(side, X), xp.arange(side, device=X.device)
    if X.ndim == 1:
        above = xp.where(places[:, None] < places, (starts - places)[:, None] + places, 0)
        return xp.pad(X, (1, 0))[above + above.T]
    if checks and not holds((X == X.T).all() & (xp.diagonal(X) == 0).all()):
        raise errors.InvalidValueError("the matrix must be symmetric, with zeros on its diagonal")
    pairs = xp.arange(side * (side - 1) // 2, device=X.device)
    rows = xp.searchsorted(starts, pairs, side="right") - 1
    return X[rows, pairs - (starts - places - 1)[rows]]
