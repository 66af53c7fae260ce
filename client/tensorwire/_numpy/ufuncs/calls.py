"""A call of a ufunc with its keywords: choosing dtypes, masking, and storing the results."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.checks import require_cast, require_choice
from tensorwire._core.dispatch import call, device_of, stacked
from tensorwire._core.downloads import store
from tensorwire._numpy.normalize import Order, Where, normalized
from tensorwire._numpy.operands import NUMBERS, cast, in_dtype, laid_out, promotable
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.schema.checks import broadcast
from tensorwire_api.schema.declare import Op

_CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


@functools.lru_cache(1024, typed=True)  # typed, since float64 == float
def loop_for(like: np.ufunc, *given: Any, **options: Any) -> tuple[dtypes.DType, ...]:
    """`resolve_dtypes`, in which float16 stands in for bfloat16."""

    def swapped(each: Any) -> Any:
        return dtypes.float16 if each is dtypes.bfloat16 else each

    asked = options.pop("signature")
    half = dtypes.bfloat16 if any(x is dtypes.bfloat16 for x in (*given, *asked)) else None
    try:
        found = like.resolve_dtypes(
            (*map(swapped, given),), signature=(*map(swapped, asked),), **options
        )
    except TypeError as error:
        raise errors.DTypeError("{cause}", cause=error) from None
    return tuple(half if half and x == dtypes.float16 else dtypes.as_dtype(x) for x in found)


def _asked(like: np.ufunc, dtype: Any, signature: Any) -> tuple[dtypes.DType | None, ...]:
    """The dtype that the caller has fixed for each input and result, or None."""
    if signature is None:
        signature = (*[None] * like.nin, *[dtype] * like.nout)
    elif dtype is not None:
        raise errors.SignatureError("takes dtype or signature, but not both")
    elif isinstance(signature, str):
        signature = signature.replace("->", "")
    if len(signature) != like.nargs:
        raise errors.InvalidValueError("signature needs {count} dtypes", count=like.nargs)
    return tuple(None if each is None else dtypes.as_dtype(each) for each in signature)


def _outs(like: np.ufunc, out: Any) -> tuple[Any, ...]:
    outs = out if isinstance(out, tuple) else (out,) * (like.nout if out is None else 1)
    if len(outs) != like.nout:
        raise errors.SignatureError("out must be a tuple of {count}", count=like.nout)
    for each in outs:
        if not isinstance(each, Array | np.ndarray | None):
            raise errors.SignatureError("out is a {type}, not an array", type=type(each).__name__)
    return outs


@normalized
def _settings(beside: Any, where: Where, order: Order) -> tuple[Any, str]:
    return where, order


def apply(
    like: np.ufunc,
    compute: Op | Callable[..., Any],
    inputs: Sequence[Any],
    /,
    out: Any = None,
    where: Any = True,
    casting: str = "same_kind",
    order: str = "K",
    dtype: Any = None,
    subok: bool = True,
    signature: Any = None,
    **core: Any,
) -> Any:
    """Call an op, or a function of arrays that are in the dtypes of the loop, as a ufunc."""
    name, as_array = like.__name__, out is Ellipsis
    if unknown := core.keys() - ({"axes", "axis", "keepdims"} if like.signature else set()):
        raise errors.SignatureError("takes no argument '{argument}'", argument=min(unknown))
    require_choice(name, casting, _CASTINGS)
    outs = _outs(like, None if as_array else out)
    device = device_of(Array, [*inputs, *outs, where])
    if where is not True or order != "K":
        where, order = _settings(device, where, order)
    operands = [x if type(x) in NUMBERS else stacked(Array, x, None, device) for x in inputs]
    asked = _asked(like, dtype, signature)
    given: list[Any] = [*map(promotable, operands)]
    loop: Sequence[dtypes.DType] = ()
    if any(each is not None for each in asked) or casting not in _CASTINGS[3:]:
        loop = loop_for(like, *given, *[None] * like.nout, signature=asked, casting=casting)
    elif like.signature:  # a product promotes by itself, and takes no Python numbers
        operands = [stacked(Array, x, None, device) for x in operands]
    elif not isinstance(compute, Op) or not any(isinstance(x, Array) for x in operands):
        loop = dtypes.resolve(like, *given)
    if loop:
        operands = [in_dtype(x, each, device) for x, each in zip(operands, loop, strict=False)]
    if isinstance(compute, Elementwise) and outs[0] is not None and where is True:
        if casting == "same_kind":
            return call(Array, compute, operands, {"out": outs[0]})
    if like is np.power and where is not True and isinstance(operands[1], Array):
        operands[1] = ops.where(where, operands[1], False)  # a negative one could be an error
    run = functools.partial(_queued, compute) if isinstance(compute, Op) else compute
    found = _over_core_axes(like, run, operands, **core) if core else run(*operands)
    results = []
    for result, target in zip(found if like.nout > 1 else (found,), outs, strict=True):
        if target is not None:
            result = _stored(name, result, target, where, casting)
        elif where is not True:  # what NumPy leaves uninitialized is zero
            result = ops.where(where, result, False)
        if target is None:
            result = laid_out(result[...] if as_array else result, order)
        results.append(result)
    return tuple(results) if like.nout > 1 else results[0]


def _queued(op: Op, *operands: Any) -> Any:
    return call(Array, op, operands)


def _stored(name: str, result: Array, out: Any, where: Any, casting: str) -> Any:
    dtype = dtypes.as_dtype(out.dtype)
    require_cast(name, result.dtype, dtype, casting)
    result = cast(result, dtype)
    if where is not True:
        result = ops.where(where, result, out)
    if broadcast(result.shape, out.shape) != out.shape:
        raise errors.ShapeError(
            "cannot write shape {result} into {shape}", result=result.shape, shape=out.shape
        )
    return store(out, result)


def _over_core_axes(
    like: np.ufunc,
    run: Callable[..., Any],
    operands: list[Any],
    axes: Any = None,
    axis: int | None = None,
    keepdims: bool = False,
) -> Array:
    """Run a product of vectors or matrices whose own axes are not the last."""
    if like is not np.vecdot and (axis is not None or keepdims):
        raise errors.SignatureError("takes axes, but neither axis nor keepdims")
    if axis is not None and axes is not None:
        raise errors.SignatureError("takes axis or axes, but not both")
    if axes is None and like is not np.vecdot:
        return run(*operands)  # type: ignore[no-any-return]
    if axes is None:
        axes = [-1 if axis is None else axis] * (3 if keepdims else 2)
    if not 2 <= len(axes) <= 3:
        raise errors.InvalidValueError("axes needs an entry for each operand and for the result")
    entries = [(each,) if isinstance(each, int) else tuple(each) for each in axes]
    pairs = zip(operands, entries, strict=False)
    result: Array = run(*(ops.moveaxis(x, each, range(-len(each), 0)) for x, each in pairs))
    if keepdims:
        result = result[..., None]
    places = entries[2] if len(entries) > 2 else ()
    return ops.moveaxis(result, range(-len(places), 0), places) if places else result
