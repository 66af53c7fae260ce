"""Kernels for distances between rows.

CuPy's need RAPIDS, so on a GPU each metric is composed of array ops, a slice at a time.
So are the weighted ones for which SciPy loops over the pairs in Python.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops.scipy import distance
from tensorwire_api.schema.slices import slices
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends import scipy_module
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel


def _between(xp: Namespace, metric: str, u: NDArray, v: NDArray, w: NDArray, p: float) -> NDArray:
    """The distances along the last axis, of rows that broadcast."""

    def total(terms: NDArray) -> NDArray:
        return (terms * w).sum(-1)

    def ratio(above: NDArray, below: NDArray) -> NDArray:
        return xp.where(below == 0, 0.0, above / below)

    match metric:
        case "sqeuclidean" | "euclidean":
            squares = total(xp.square(u - v))
            return xp.sqrt(squares) if metric == "euclidean" else squares
        case "cityblock":
            return total(abs(u - v))
        case "chebyshev":
            return (abs(u - v) * (w > 0)).max(-1)
        case "minkowski":
            return total(abs(u - v) ** p) ** (1 / p)
        case "braycurtis":
            return total(abs(u - v)) / total(abs(u + v))
        case "canberra":
            return total(ratio(abs(u - v), abs(u) + abs(v)))
        case "mahalanobis":
            return xp.sqrt((((u - v) @ w) * (u - v)).sum(-1))
        case "hamming":
            return total(u != v) / w.sum()
        case "cosine" | "correlation":
            if metric == "correlation":
                u, v = (x - total(x)[..., None] / w.sum() for x in (u, v))
            return (1 - total(u * v) / xp.sqrt(total(u * u) * total(v * v))).clip(0, 2)
        case "jensenshannon":
            u, v = (
                xp.where((x < 0).any(-1)[..., None], np.nan, x / total(x)[..., None])
                for x in (u, v)
            )
            halves = (total(xp.where(x == 0, 0.0, x * xp.log(2 * x / (u + v)))) for x in (u, v))
            root = xp.sqrt(xp.maximum(sum(halves) / 2, 0))
            return xp.where(xp.isnan(root), np.inf, root)
        case "weighted dice":
            return total(u != v) / (2 * total((u != 0) & (v != 0)) + total(u != v))
        case "dice":
            differing = total(u * (1 - v) + (1 - u) * v)
            return differing / (2 * total(u * v) + differing)
    u, v = u != 0, v != 0
    both, only_u, only_v, every = total(u & v), total(u & ~v), total(~u & v), w.sum()
    differing = only_u + only_v
    if metric == "yule":
        return ratio(2 * only_u * only_v, both * total(~u & ~v) + only_u * only_v)
    if metric == "jaccard":
        return ratio(differing, both + differing)
    if metric == "russellrao":
        return (every - both) / every
    return (
        2 * differing / (every + differing if metric == "rogerstanimoto" else both + 2 * differing)
    )


def _settings(xp: Namespace, metric: str, p: float, weights: NDArray | None) -> Any:
    """Those of SciPy's call, or None if the metric is composed here."""
    if weights is not None and weights.ndim == 1 and (weights < 0).any():
        raise InvalidValueError("a weight is negative")
    if xp is not np or (weights is not None and metric in ("cosine", "correlation")):
        return None
    settings: dict[str, Any] = {"p": p} if metric == "minkowski" else {}
    if weights is not None:
        settings["VI" if weights.ndim == 2 else "w"] = weights.astype(dtypes.float64, order="C")
    return settings


def _blocks(
    xp: Namespace, metric: str, x1: NDArray, x2: NDArray, p: float, weights: NDArray | None
) -> Iterator[tuple[tuple[slice, ...], NDArray]]:
    w = xp.ones(x1.shape[1]) if weights is None else weights.astype(dtypes.float64)
    if metric == "dice" and weights is not None:  # SciPy's two forms differ for other than 0 and 1
        metric = "weighted dice"
    metric = "chebyshev" if (metric, p) == ("minkowski", np.inf) else metric
    for rows, columns in slices((len(x1), len(x2)), distance.pair_bytes(x1.shape[1])):
        yield (rows, columns), _between(xp, metric, x1[rows, None], x2[None, columns], w, p)


@kernel(distance.cdist)
def cdist(
    xp: Namespace, x1: NDArray, x2: NDArray, /, metric: str, *, p: float, weights: NDArray | None
) -> NDArray:
    x1, x2 = (x.astype(dtypes.float64, order="C", copy=False) for x in (x1, x2))
    if (settings := _settings(xp, metric, p, weights)) is not None:
        return scipy_module(np, "spatial.distance").cdist(x1, x2, metric, **settings)
    found = xp.empty((len(x1), len(x2)), dtypes.float64)
    for at, block in _blocks(xp, metric, x1, x2, p, weights):
        found[at] = block
    return found


@kernel(distance.pdist)
def pdist(
    xp: Namespace, x: NDArray, /, metric: str, *, p: float, weights: NDArray | None, result: Tensor
) -> NDArray:
    x = x.astype(dtypes.float64, order="C", copy=False)
    if (settings := _settings(xp, metric, p, weights)) is not None:
        return scipy_module(np, "spatial.distance").pdist(x, metric, **settings)
    found, done = xp.empty(result.shape, dtypes.float64), 0
    for (rows, columns), block in _blocks(xp, metric, x, x, p, weights):
        above = block[
            xp.arange(rows.start, rows.stop)[:, None] < xp.arange(columns.start, columns.stop)
        ]
        found[done : done + above.size] = above
        done += above.size
    return found
