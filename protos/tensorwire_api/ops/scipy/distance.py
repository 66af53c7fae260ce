"""Distances between the rows of matrices."""

from typing import Literal, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError, ShapeError
from tensorwire_api.schema.checks import require_dtype, require_ndim
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.slices import slice_bytes
from tensorwire_api.schema.spec import Ints, Tensor

Metric: TypeAlias = Literal[
    "braycurtis",
    "canberra",
    "chebyshev",
    "cityblock",
    "correlation",
    "cosine",
    "dice",
    "euclidean",
    "hamming",
    "jaccard",
    "jensenshannon",
    "mahalanobis",
    "minkowski",
    "rogerstanimoto",
    "russellrao",
    "sokalsneath",
    "sqeuclidean",
    "yule",
]


def pair_bytes(columns: int) -> int:
    """The working memory for one pair of rows, where a distance is composed of array ops."""
    return 48 * (columns + 2)


def _distances(
    first: Tensor, second: Tensor, shape: Ints, metric: str, p: float, weights: Tensor | None
) -> Tensor:
    require_dtype(dtypes.REAL, XA=first, XB=second, w=weights or first)
    columns = first.shape[1]
    if second.shape[1] != columns or not columns:
        raise ShapeError(
            "{x1} and {x2} need the same number of columns, and some",
            x1=first.shape,
            x2=second.shape,
        )
    if not p > 0:
        raise InvalidValueError("p is {value}, and must be above 0", value=p)
    expected = (columns,) * (2 if metric == "mahalanobis" else 1)
    if (weights.shape != expected) if weights else metric == "mahalanobis":
        raise ShapeError(
            "{metric} takes weights of shape {expected}", metric=metric, expected=expected
        )
    if weights and metric == "jensenshannon":
        raise InvalidValueError("{metric} takes no weights", metric=metric)
    result = Tensor(shape, dtypes.float64)
    steps = {"mahalanobis": columns, "minkowski": 20, "jensenshannon": 20}.get(metric, 1)
    copies = 24 * (first.size + second.size + (weights.size if weights else 0))
    return result.costs(
        work=result.size * (4 + columns * steps),
        scratch=copies + slice_bytes((first.shape[0], second.shape[0]), pair_bytes(columns)),
    )


@op(namespace="spatial", function=False)
def cdist(
    x1: Tensor,
    x2: Tensor,
    /,
    metric: Metric = "euclidean",
    *,
    p: float = 2.0,
    weights: Tensor | None = None,
) -> Tensor:
    """The distance from each row of `x1` to each of `x2`.

    `weights` has one for each column; for "mahalanobis" it is the inverse of the covariance.
    """
    require_ndim(2, XA=x1, XB=x2)
    return _distances(x1, x2, (x1.shape[0], x2.shape[0]), metric, p, weights)


@op(namespace="spatial", function=False)
def pdist(
    x: Tensor, /, metric: Metric = "euclidean", *, p: float = 2.0, weights: Tensor | None = None
) -> Tensor:
    """The part of `cdist(x, x)` above its diagonal, row by row."""
    require_ndim(2, X=x)
    return _distances(x, x, (x.shape[0] * (x.shape[0] - 1) // 2,), metric, p, weights)
