"""Matrix products that the walker hands to BLAS itself, through NumPy's loop, with no Python."""

from __future__ import annotations

from typing import Any

from tensorwire_api.ops import linalg, products
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.compiler.codegen.llvm import ufunc_loops
from tensorwire_server.compiler.nests.builder import spread
from tensorwire_server.compiler.nests.ir import LibraryCall
from tensorwire_server.kernels import durations


def _is_packed(x: Tensor) -> bool:
    """Whether BLAS takes its matrices as they lie. Else NumPy allocates a copy, which can fail."""
    shape, strides = x.shape[-2:], x.strides[-2:]
    both = Tensor(shape, x.dtype, strides), Tensor(shape[::-1], x.dtype, strides[::-1])
    return any(each.contiguous for each in both)


def words_for(item: LibraryCall) -> list[int] | None:
    """The words of the walker's `product` for a library call; None if it is not such a product.

    They are the loop's three addresses; each array's slot, offset, and anchor's place or -1; and
    then the lengths and strides, in the order in which a generalized ufunc's loop takes them.
    """
    if item.node.form.call.op not in (linalg.matmul, products.dot) or not item.fills:
        return None
    if item.work >= durations.LEAST_PLAIN_WORK:  # which Python must time first
        return None
    windows = [*item.operands, *item.results]
    x1, x2, result = (each.spec for each in windows)
    loop = ufunc_loops.find("matmul", (x1.dtype, x2.dtype))
    stack = result.shape[: result.ndim - (x1.ndim > 1) - (x2.ndim > 1)]
    if loop is None or len(stack) > 1 or not all(x.size and _is_packed(x) for x in (x1, x2)):
        return None
    (rows, inner), columns = (1, *x1.shape)[-2:], x2.shape[-1] if x2.ndim > 1 else 1
    size = result.dtype.itemsize
    layouts: list[tuple[Ints, Ints]] = [
        (x1.shape, x1.strides),
        (x2.shape, x2.strides) if x2.ndim > 1 else ((inner, 1), (*x2.strides, size)),
        ((*stack, rows, columns), (rows * columns * size, columns * size, size)[1 - len(stack) :]),
    ]
    words: list[Any] = [*loop[:3]]
    for buffer, offset, _, _, anchor in (each.access for each in windows):
        assert buffer is not None
        words += buffer.slot, buffer.place + offset, anchor.place if anchor else -1
    words += stack[0] if stack else 1, rows, inner, columns
    words += (spread(*each, 3)[0] for each in layouts)
    return words + [stride for _, strides in layouts for stride in (inner * size, *strides)[-2:]]
