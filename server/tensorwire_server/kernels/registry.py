"""The `@kernel` decorator, and turning a checked call into a function of its operands' arrays.

A kernel takes the back end's namespace, then the declaration's parameters with arrays for tensors.
It never takes `device`, and may add `result` to be given what the declaration inferred. It is not
run for a view or an empty result. It may return any layout, or even an operand: what it returns is
packed, and checked against the declaration. One that writes must raise before it writes, or not
at all. One plan serves many sizes, so a kernel takes its result's shape from `result`, never from a
`shape` parameter.
"""

from __future__ import annotations

import enum
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.schema.declare import Call, Op, tensors_in
from tensorwire_api.schema.spec import Scalar, Tensor, Unsized
from tensorwire_server.backends.base import Compute, Device, Namespace, NDArray

F = TypeVar("F", bound=Callable[..., Any])


class Style(enum.Enum):
    """What a kernel takes after a value for each slot of its call."""

    PLAIN = enum.auto()  # nothing
    SIZED = enum.auto()  # the spec of the result that it is to return
    FILLS = enum.auto()  # the buffer that it is to fill


@dataclass(frozen=True, slots=True)
class Bound:
    """A kernel made ready for one call."""

    compute: Compute
    """Takes a value for each slot of the call, and returns a buffer, a list of them, or None."""
    scratch: int = 0
    """Bytes of working memory beyond what the declaration said."""
    any_size: Compute | None = None
    """If set, this does the same for other sizes and layouts; with `scratch`, only small ones."""
    style: Style = Style.PLAIN
    """How `any_size` is called."""


Binder = Callable[[Call, Namespace], Bound]

#: By op and kind of device; None for every kind that has no kernel of its own.
BINDERS: dict[tuple[Op, str | None], Binder] = {}
uses_libraries = re.compile(
    r"matmul|(vec|tensor)?dot|einsum|convolve|nn\.(linear|conv.*|.*attention.*)"
    r"|(linalg|fft|sparse|spatial)\..*"
).fullmatch
"""Whether the op of that name may call BLAS, a solver or an FFT."""
_MEASURES: dict[Op, Callable[..., Any]] = {}


def kernel(op: Op, *, widen: Sequence[DType] = (), only: str | None = None) -> Callable[[F], F]:
    """Register a kernel for every back end, or `only` for one kind.

    Operands and a `dtype` setting that are in `widen` reach the kernel as float32, and its results
    are rounded back.
    """

    def register(function: F) -> F:
        _require_parameters(op, function)
        BINDERS[op, only] = partial(_bind, function, tuple(widen))
        return function

    return register


def measure(op: Op) -> Callable[[F], F]:
    """Register the function that finds, from the data, the shape of each `Unsized` result."""

    def register(function: F) -> F:
        _require_parameters(op, function)
        _MEASURES[op] = function
        return function

    return register


def bind(call: Call, device: Device) -> Bound:
    """The kernel for a call on a device, which whoever runs it makes current."""
    binder = BINDERS.get((call.op, device.kind)) or BINDERS[call.op, None]
    bound = binder(call, device.xp)
    if device.kind == "cpu" or not uses_libraries(call.op.name):
        return bound
    compute, any_size = device.with_libraries(bound.compute), bound.any_size
    return replace(bound, compute=compute, any_size=any_size and device.with_libraries(any_size))


def filling(into: Compute, call: Call, xp: Namespace) -> Bound:
    """The kernel of a function that fills a buffer, given after the operands, and returns it."""
    empty = partial(xp.empty, call.results[0].shape, call.results[0].dtype)
    return Bound(lambda *operands: into(*operands, empty()), 0, into, Style.FILLS)


def sized_by(sized: Compute, call: Call) -> Bound:
    """The kernel of a function that takes its result's spec after the operands."""
    return Bound(lambda *operands: sized(*operands, call.results[0]), 0, sized, Style.SIZED)


def bind_measure(call: Call, device: Device) -> Compute | None:
    """The op's `measure`, as a function of the same operands, if it has one."""
    function = _MEASURES.get(call.op)
    return function and device.bind(_with_arguments(function, call, device.xp, ()))


def _require_parameters(op: Op, function: Callable[..., Any]) -> None:
    declared = [(p.name, p.kind) for p in op.signature.parameters.values() if p.name != "device"]
    _, *own = inspect.signature(function).parameters.values()
    found = [(p.name, p.kind) for p in own if p.name != "result"]
    if found != declared:
        raise TypeError(f"{function.__name__} must take the parameters of {op.signature}")


def substitute(value: Any, operands: Sequence[Any]) -> Any:
    """An argument, with each tensor and scalar in it replaced by its value in this run."""
    if isinstance(value, Tensor) and value.slot is not None:
        return operands[value.slot]
    if isinstance(value, Scalar):
        return value.value
    if isinstance(value, tuple):
        return tuple(substitute(item, operands) for item in value)
    return value


def _with_arguments(
    function: Compute, call: Call, xp: Namespace, widen: Sequence[DType]
) -> Compute:
    """`function` with the call's settings filled in, so that it takes only the operands."""
    parameters = call.op.signature.parameters
    given = {name: value for name, value in call.arguments.items() if name != "device"}
    if isinstance(given.get("dtype"), np.dtype) and given["dtype"] in widen:
        given["dtype"] = dtypes.float32
    if "result" in _parameter_names(function):
        given["result"] = call.outputs[0] if call.single else call.outputs
    named = {n: v for n, v in given.items() if n not in parameters or parameters[n].keyword_only}
    leading = [value for name, value in given.items() if name not in named]
    if [getattr(value, "slot", None) for value in leading] == list(range(len(call.operands))):
        return partial(function, xp, **named)  # the usual case: operands first, then settings
    varying = [n for n in named if n in parameters and any(tensors_in(named[n]))]

    def filled(*operands: Any, **result: Tensor) -> Any:
        settings = named | result | {name: substitute(named[name], operands) for name in varying}
        return function(xp, *(substitute(value, operands) for value in leading), **settings)

    return filled


def _parameter_names(function: Compute) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def widening(compute: Compute, call: Call, widen: Sequence[DType]) -> Bound:
    """`compute`, given float32 copies of the tensors that it reads in one of these dtypes."""
    narrow = {t.slot: t.size for t in call.reads if t.dtype in widen}
    results = sum(t.size for t in call.outputs if t.dtype in widen)
    if not narrow:
        return Bound(compute, 4 * results)

    def widened(*operands: Any, **result: Tensor) -> Any:
        wide = (x.astype("float32") if i in narrow else x for i, x in enumerate(operands))
        return compute(*wide, **result)

    return Bound(widened, 4 * (sum(narrow.values()) + results))


def _bind(function: Compute, widen: tuple[DType, ...], call: Call, xp: Namespace) -> Bound:
    bound = widening(_with_arguments(function, call, xp, widen), call, widen)
    if call.write is not None:
        return bound
    raw, results = bound.compute, call.results

    def one(*operands: Any) -> NDArray:
        return _pack(xp, raw(*operands), results[0], operands, widen)

    def several(*operands: Any) -> list[NDArray]:
        packed: list[NDArray] = []
        for array, spec in zip(raw(*operands), results, strict=True):
            packed.append(_pack(xp, array, spec, (*operands, *packed), widen))
        return packed

    def sized(*operands: Any) -> NDArray:
        *values, spec = operands
        array = raw(*values, result=spec) if takes_result else raw(*values)
        return _pack(xp, array, spec, values, widen)

    takes_result = "result" in _parameter_names(function)
    any_size = call.single and not (call.waits or _takes_bounds(call))
    compute = one if call.single else several
    return Bound(compute, bound.scratch, sized if any_size else None, Style.SIZED)


def _holds_int(value: Any) -> bool:
    parts = (value.start, value.stop, value.step) if type(value) is slice else value
    return any(map(_holds_int, parts)) if type(parts) is tuple else type(value) is int


def _takes_bounds(call: Call) -> bool:
    """Whether the kernel uses bounds from its settings, which are those of this one call.

    A `shape` does not count, since kernels take it from `result`.
    """
    parameters = call.op.signature.parameters.values()
    return any(
        _holds_int(call.arguments[p.name])
        for p in parameters
        if p.type.bounds and p.name != "shape"
    )


def _pack(
    xp: Namespace, array: NDArray, spec: Tensor, others: Sequence[Any], widen: Sequence[DType]
) -> NDArray:
    """What a kernel returned, as a buffer that is all its own and just as it was declared."""
    if type(array) is not xp.ndarray:
        array = xp.asarray(array)
    if array.dtype != spec.dtype and spec.dtype in widen:
        array = array.astype(spec.dtype, order="C")
    as_declared = array.ndim == spec.ndim if type(spec) is Unsized else array.shape == spec.shape
    if not as_declared or array.dtype != spec.dtype:
        raise AssertionError(f"declared {spec}, but the kernel gave {array.shape} {array.dtype}")
    owner = array if array.base is None else array.base
    if not array.flags.c_contiguous or getattr(owner, "nbytes", None) != array.nbytes:
        return array.copy(order="C")
    for other in others:
        if other is owner or getattr(other, "base", None) is owner:
            return array.copy(order="C")
    return array
