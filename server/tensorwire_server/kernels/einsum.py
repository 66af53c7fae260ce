"""The kernel of `einsum`, which follows the order that its declaration found."""

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import einsum as declared
from tensorwire_api.ops.einsum import Pairing, contraction
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.matrices import product
from tensorwire_server.kernels.products import merged
from tensorwire_server.kernels.registry import kernel


def _axes(labels: str, wanted: str) -> Ints:
    return tuple(map(labels.index, wanted))


def _reduce(x: NDArray, term: str, kept: str, dtype: DType) -> NDArray:
    """One operand with only the axes `kept`, in that order."""
    labels = "".join(label for label, length in zip(term, x.shape, strict=True) if length != 1)
    x = x.squeeze()
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            x = x.diagonal(0, labels.index(label), labels.replace(label, " ", 1).index(label))
            labels = labels.replace(label, "", 2) + label
    summed = "".join(label for label in labels if label not in kept)
    x = x.transpose(_axes(labels, kept + summed))
    if summed:
        return x.sum(tuple(range(len(kept), x.ndim)), dtype)
    return x.astype(dtype, copy=False)


def _contract(
    xp: Namespace, a: NDArray, first: str, b: NDArray, second: str, step: Pairing
) -> NDArray:
    """The product of two operands, whose axes are the step's batch, rows and columns."""
    a = a.transpose(_axes(first, step.batch + step.rows + step.inner))
    b = b.transpose(_axes(second, step.batch + step.inner + step.columns))
    batch, rows, inner = len(step.batch), len(step.rows), len(step.inner)
    if not inner:
        return a[(..., *[None] * len(step.columns))] * b[(*[slice(None)] * batch, *[None] * rows)]
    shape = a.shape[:-inner] + b.shape[batch + inner :]
    stack, down, across = tuple(range(batch)), batch + rows, batch + inner
    a = merged(a, stack, tuple(range(batch, down)), tuple(range(down, a.ndim)))
    b = merged(b, stack, tuple(range(batch, across)), tuple(range(across, b.ndim)))
    return (product(xp, a, b) if batch else product(xp, a[0], b[0])).reshape(shape)


@kernel(declared.einsum)
def einsum(
    xp: Namespace, subscripts: str, operands: tuple[NDArray, ...], /, *, result: Tensor
) -> NDArray:
    if not all(x.size for x in operands):
        return xp.zeros(result.shape, result.dtype)
    plan = contraction(subscripts, tuple(x.shape for x in operands))
    wide = dtypes.widened(result.dtype)
    pending = [
        (_reduce(x, term, kept, wide), kept)
        for x, term, kept in zip(operands, plan.terms, plan.reduced, strict=True)
    ]
    for step in plan.steps:
        second, first = pending.pop(step.second), pending.pop(step.first)
        pending.append(
            (_contract(xp, *first, *second, step), step.batch + step.rows + step.columns)
        )
    ((x, labels),) = pending
    order = [labels.index(label) for label in plan.output if label in labels]
    return x.transpose(order).reshape(result.shape).astype(result.dtype, copy=False)
