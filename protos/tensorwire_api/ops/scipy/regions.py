"""Regions of an image: their morphology, their labels, and what is measured over each."""

import math
from typing import NamedTuple

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError, ShapeError
from tensorwire_api.ops.scipy.filters import Origin, require_window, table_size
from tensorwire_api.schema.checks import require_dtype, require_ndim, require_same_shape
from tensorwire_api.schema.declare import Op, op
from tensorwire_api.schema.forms import SMALL_WORK
from tensorwire_api.schema.spec import Ints, Tensor


def pass_work(shape: Ints, structure: Ints) -> int:
    """That of one iteration of an erosion."""
    return math.prod(shape) * math.prod(structure) + table_size(shape, structure) * len(shape)


def _binary(name: str, doc: str) -> Op:
    def declaration(
        x: Tensor,
        structure: Tensor,
        /,
        origin: Origin,
        *,
        mask: Tensor | None = None,
        iterations: int = 1,
        border_value: bool = False,
    ) -> Tensor:
        require_ndim(1, or_more=True, input=x)
        require_dtype(dtypes.BOOL, input=x, structure=structure, mask=mask or x)
        require_same_shape(input=x, mask=mask or x)
        require_window(x, structure.shape, origin)
        work, table = pass_work(x.shape, structure.shape), table_size(x.shape, structure.shape)
        if iterations == 1:
            return Tensor(x.shape, x.dtype).costs(work=work, scratch=2 * x.size + 8 * table)
        # Between iterations SciPy lists the coordinates of the elements that have changed.
        scratch = (4 + 8 * x.ndim) * x.size + 8 * (1 + x.ndim) * table
        return Tensor(x.shape, x.dtype).costs(work=2 * work + SMALL_WORK + 1, scratch=scratch)

    declaration.__doc__ = (
        f"{doc}\n\nOnly elements in `mask` change. With `iterations` below 1 it goes on until "
        "none does."
    )
    return Op(declaration, f"ndimage.{name}", function=False)


binary_erosion = _binary("binary_erosion", "True where all elements under `structure` are.")
binary_dilation = _binary("binary_dilation", "True where any under the mirrored `structure` is.")


class Labelled(NamedTuple):
    """Each element's region, counted from 1, and how many regions there are."""

    labels: Tensor
    regions: Tensor


@op(namespace="ndimage", function=False)
def label(x: Tensor, structure: Tensor, /) -> Labelled:
    """Numbers the connected regions of a mask. `structure` says which neighbours touch."""
    require_ndim(1, or_more=True, input=x)
    require_dtype(dtypes.BOOL, input=x, structure=structure)
    if structure.shape != (3,) * x.ndim:
        raise ShapeError(
            "structure has shape {shape}, and needs a length of 3 for each of {ndim} axes",
            shape=structure.shape,
            ndim=x.ndim,
        )
    labels = Tensor(x.shape, dtypes.int32 if x.size < 2**31 - 2 else dtypes.int64)
    work, scratch = 4 * max(x.size, 64) * structure.size, 24 * x.size + 4 * structure.size
    return Labelled(labels.costs(work=work, scratch=scratch), Tensor((), dtypes.int64))


@op(namespace="ndimage", function=False)
def nearest_background(x: Tensor, /, sampling: tuple[float, ...]) -> Tensor:
    """The coordinates, along a new first axis, of the false element that is nearest to each.

    `sampling` is the distance between two elements along each axis.
    """
    require_ndim(1, or_more=True, input=x)
    require_dtype(dtypes.BOOL, input=x)
    if len(sampling) != x.ndim or not all(1e-100 < step < 1e100 for step in sampling):
        raise InvalidValueError(
            "sampling is {value}, and needs a positive distance for each axis", value=sampling
        )
    if max(x.shape) >= 2**31:
        raise ShapeError("the coordinates in shape {shape} do not fit int32", shape=x.shape)
    return Tensor((x.ndim, *x.shape), dtypes.int32).costs(
        work=32 * x.size * x.ndim, scratch=32 * x.size + 8 * (2 + x.ndim) * max(x.shape)
    )


def _measurement(name: str, what: str, dtype: DType | None = dtypes.float64) -> Op:
    def declaration(x: Tensor, labels: Tensor, index: Tensor, /) -> Tensor:
        require_dtype(dtypes.REAL, input=x, labels=labels, index=index)
        require_same_shape(input=x, labels=labels)
        size = x.size + index.size
        result = Tensor(
            index.shape, dtype or (x.dtype if x.dtype in dtypes.FLOAT else dtypes.float64)
        )
        return result.costs(work=size * (16 + size.bit_length()), scratch=72 * size)

    declaration.__doc__ = f"For each label in `index`, {what}."
    return Op(declaration, f"ndimage.{name}", function=False)


_PLACE = "the first flat position of the {} element that has it, or -1 if none has"
sum_labels = _measurement("sum_labels", "the sum of the elements that have it")
mean = _measurement("mean", "the mean of the elements that have it")
variance = _measurement("variance", "the variance of the elements that have it")
median = _measurement("median", "the median of the elements that have it", None)
minimum_position = _measurement("minimum_position", _PLACE.format("least"), dtypes.int64)
maximum_position = _measurement("maximum_position", _PLACE.format("greatest"), dtypes.int64)
