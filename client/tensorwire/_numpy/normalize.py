"""The one layer that turns a caller's arguments into plain values.

A function is decorated with `normalized`, and annotates each parameter with one of the aliases
below. Its body then gets arrays on one device, dtypes and ints, whatever the caller wrote. Only
arguments that were passed are converted, so a default must be plain already.

Each alias is the plain type or `Any`: a type checker holds the body to the first, and lets a
caller pass anything. The annotations are read as text, so they must be spelled as in `_KINDS`.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import operator
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.dispatch import device_of, first_handle, stacked
from tensorwire._core.downloads import into, store
from tensorwire._core.scalars import as_array, is_scalar
from tensorwire._session.connect import resolve_device
from tensorwire._session.device import Device
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import OPS
from tensorwire_api.schema.argtypes import as_shape

F = TypeVar("F", bound=Callable[..., Any])

Operand: TypeAlias = Array | Any
"""An array-like. If it is not on the server, it is uploaded beside the arguments that are."""
Viewed: TypeAlias = Array | Any
"""An operand of which the result is a view. As in NumPy, a scalar is copied, and stays a value."""
Data: TypeAlias = Any
"""Array-likes that the body converts itself."""
Operands: TypeAlias = list[Array] | Any
"""An iterable of operands."""
Weak: TypeAlias = Array | Any
"""An operand, but a Python number stays one, so that it takes the precision of the others."""
Reduced: TypeAlias = Array | Any
"""An operand; but as in NumPy, a table of pandas' is reduced by its own method, which skips NaN."""
Target: TypeAlias = Array | Any
"""An array that the function writes to. One of NumPy's is uploaded, and written afterwards."""
Out: TypeAlias = Array | Any | None
"""Where the result goes. A body that does not return it has its result stored there."""
Where: TypeAlias = Array | Any
"""A mask, or `True` for every element."""
DType: TypeAlias = np.dtype[Any] | Any
"""One of the server's dtypes."""
Integer: TypeAlias = int | Any
"""An int. One that is on the server is read."""
Axes: TypeAlias = int | tuple[int, ...] | Any | None
"""None, an axis, or a tuple of them. `operands.axes_in` checks them against an array."""
Shape: TypeAlias = tuple[int, ...] | Any
"""Lengths, none of them negative."""
Order: TypeAlias = str | Any
"""One of "C", "F", "A" and "K", or None."""
Place: TypeAlias = Device | Any | None
"""The `device` parameter. Left out, it is that of `like` or of any other array, or else None."""


class _Call:
    """The arguments of one call, by position and by name, as they are converted."""

    __slots__ = ("named", "parameter", "values", "written")

    def __init__(self, values: list[Any], named: dict[str, Any]) -> None:
        self.values, self.named = values, named
        self.parameter = ""
        """The name of the one that is being converted."""
        self.written: list[tuple[Any, Array]] = []

    def everything(self) -> list[Any]:
        return [*self.values, *self.named.values()]

    def device(self) -> Device:
        if (asked := self.named.get("device")) is None:
            return device_of(Array, self.everything())
        return _place(asked, self)


def _operand(value: Any, call: _Call) -> Array:
    x = stacked(Array, value, None, call.device())
    return x if isinstance(value, Array | np.generic) else as_array(x)


def _viewed(value: Any, call: _Call) -> Array:
    x = _operand(value, call)
    return x.__copy__() if x is value and is_scalar(x) else x


def _operands(values: Any, call: _Call) -> list[Array]:
    if isinstance(values, np.ndarray):
        values = _operand(values, call)  # in one upload
    if not isinstance(values, Iterable):
        raise errors.SignatureError("takes arrays, not a {type}", type=type(values).__name__)
    items = [*values]
    device = call.device() if call.named.get("device") else device_of(Array, items + call.values)
    return [stacked(Array, item, None, device) for item in items]


def _target(value: Any, call: _Call) -> Array:
    if not isinstance(value, Array | np.ndarray):
        raise errors.SignatureError("cannot write to a {type}", type=type(value).__name__)
    x = _operand(value, call)
    if isinstance(value, np.ndarray):
        call.written.append((value, x))
    return x


def _out(value: Any, call: _Call) -> Any:
    if isinstance(value, tuple) and len(value) == 1:
        value = value[0]
    if not isinstance(value, Array | np.ndarray | None):
        raise errors.SignatureError("out is a {type}, not an array", type=type(value).__name__)
    return value


def _where(value: Any, call: _Call) -> Any:
    if value is True:
        return True
    mask = _operand(value, call)
    if mask.dtype != dtypes.bool_ and isinstance(value, Array | np.ndarray):
        raise errors.DTypeError("where must be bool, not {dtype}", dtype=mask.dtype)
    return mask.astype(dtypes.bool_, copy=False)


def as_integer(value: Any, call: _Call | None = None) -> int:
    """`operator.index`, with a typed error."""
    if not hasattr(value, "__index__") or (isinstance(value, np.ndarray) and value.ndim):
        raise _not_an_int(value, call)
    return operator.index(value)


def _not_an_int(value: Any, call: _Call | None) -> errors.Error:
    name, kind = call.parameter if call else "an index", type(value).__name__
    return errors.SignatureError("{argument} is a {type}, not an int", argument=name, type=kind)


def _axes(value: Any, call: _Call) -> int | tuple[int, ...]:
    if isinstance(value, tuple | list | range | Iterator) or getattr(value, "ndim", 0) > 0:
        items = value.tolist() if isinstance(value, Array) else value
        return tuple([each if type(each) is int else as_integer(each, call) for each in items])
    if type(value) is bool:
        raise _not_an_int(value, call)
    return as_integer(value, call)


def _shape(value: Any, call: _Call) -> tuple[int, ...]:
    lengths = (value,) if type(value) is int else value
    if (
        type(lengths) is tuple
        and len(lengths) < 5
        and all(type(n) is int and n >= 0 for n in lengths)
    ):
        return lengths  # the usual case, for which the rest would double the cost of `zeros`
    return as_shape(_axes(value, call))


def _order(value: Any, call: _Call) -> str:
    if not isinstance(value, str):
        raise errors.SignatureError("order is a {type}, not a letter", type=type(value).__name__)
    if value.upper() not in ("C", "F", "A", "K"):
        raise errors.InvalidValueError(
            "'{value}' is not one of {accepted}", value=value, accepted='"C", "F", "A", "K"'
        )
    return value.upper()


def _place(value: Any, call: _Call) -> Device:
    first = first_handle(call.everything()) if isinstance(value, str) else None
    return resolve_device(value, None if first is None else first._spec.device.session)


class _Kind(NamedTuple):
    convert: Callable[[Any, _Call], Any]
    plain: frozenset[type]
    """The types that need no conversion."""
    data: bool = False


_OPS_NAMES = {"concatenate": "concat", "transpose": "permute_dims"}
_NONE = frozenset({type(None)})
_ARRAY = frozenset({Array})
_KINDS = {
    "Operand": _Kind(_operand, _ARRAY, data=True),
    "Viewed": _Kind(_viewed, frozenset(), data=True),
    "Data": _Kind(lambda value, call: value, _ARRAY | _NONE, data=True),
    "Operands": _Kind(_operands, frozenset(), data=True),
    "Weak": _Kind(_operand, _ARRAY | {bool, int, float, complex}, data=True),
    "Reduced": _Kind(_operand, _ARRAY, data=True),
    "Target": _Kind(_target, _ARRAY, data=True),
    "Out": _Kind(_out, _ARRAY | _NONE, data=True),
    "Where": _Kind(_where, frozenset()),
    "DType": _Kind(lambda value, call: dtypes.as_dtype(value), frozenset()),
    "Integer": _Kind(as_integer, frozenset({int})),
    "Axes": _Kind(_axes, _NONE | {int}),
    "Shape": _Kind(_shape, frozenset()),
    "Order": _Kind(_order, _NONE),
    "Place": _Kind(_place, _NONE),
}
_KINDS |= {
    f"{name} | None": kind._replace(plain=kind.plain | _NONE) for name, kind in _KINDS.items()
}


class _Plan(NamedTuple):
    """What to do with the calls of a function that have some count of values and some names."""

    steps: tuple[tuple[Any, str, _Kind, str], ...]
    """For each argument to convert: its position or name, its annotation, kind and parameter."""
    out: int | str | None
    """The position or name of `out`, if it is passed."""
    declares_out: bool
    lacks_device: bool
    reduces: bool


def _title(function: Callable[..., Any]) -> str:
    """The name that starts its errors, which is its op's if it has one."""
    module = function.__module__.rpartition(".")[2]
    return f"{module}.{function.__name__}" if module in ("linalg", "fft") else function.__name__


@functools.lru_cache(maxsize=4096)
def by_ops_names(name: str, count: int, *names: str) -> tuple[str, ...]:
    """Those of `names` that are the op's own for the next positions, as in `sum(x=a)`.

    Such calls were released, so they keep working beside NumPy's names.
    """
    op = OPS.get(_OPS_NAMES.get(name, name)) or OPS.get(f"linalg.{name}")
    parameters = op.signature.positional[count:] if op else ()
    unnamed = (each.name for each in parameters if each.kind is inspect.Parameter.POSITIONAL_ONLY)
    return tuple(itertools.takewhile(names.__contains__, unnamed))


@functools.lru_cache(maxsize=4096)
def _plan(function: Callable[..., Any], count: int, *names: str) -> _Plan:
    signature = inspect.signature(function)
    parameters = signature.parameters
    # Libraries pass `out` blindly, so a function that has no such parameter takes it too.
    stray = "out" in names and "out" not in parameters
    try:
        bound = signature.bind(*range(count), **{n: n for n in names if not (stray and n == "out")})
    except TypeError as error:
        plain = (each.replace(annotation=each.empty) for each in parameters.values())
        valid = f"{function.__name__}{inspect.Signature([*plain])}"
        raise errors.SignatureError("{cause}\nvalid: {valid}", cause=error, valid=valid) from None
    steps: list[tuple[Any, str, _Kind, str]] = [("out", "Out", _KINDS["Out"], "out")] * stray
    for name, places in bound.arguments.items():
        annotation = parameters[name].annotation
        if kind := _KINDS.get(annotation):
            many = isinstance(places, tuple | dict)
            steps += [(place, annotation, kind, name) for place in (places if many else [places])]
    return _Plan(
        tuple(steps),
        out=next((place for place, annotation, *_ in steps if annotation == "Out"), None),
        declares_out=not stray,
        lacks_device="device" in parameters and "device" not in bound.arguments,
        reduces=any(step[:2] == (0, "Reduced") for step in steps),
    )


def normalized(function: F) -> F:
    """Convert the arguments as they are annotated, store `out`, and name the function in errors."""
    name, title = function.__name__, _title(function)

    @functools.wraps(function)
    def wrapper(*values: Any, **named: Any) -> Any:
        if named and (moved := by_ops_names(title, len(values), *named)):
            values = (*values, *map(named.pop, moved))
        try:
            plan = _plan(function, len(values), *named)
            if plan.reduces and type(values[0]) is not Array and _is_labelled(values[0], name):
                return _operand(np.asarray(getattr(np, name)(*values, **named)), _Call([], {}))
            return _run(function, plan, _Call([*values], named))
        except errors.Error as error:
            if "op" in error.metadata:
                raise
            raise errors.in_op(error, title) from None

    wrapper._is_normalized = True  # type: ignore[attr-defined]
    return cast(F, wrapper)


def called(name: str, doc: str) -> Callable[[F], F]:
    """`normalized`, for one of a family of functions that share a body."""

    def decorate(function: F) -> F:
        function.__name__ = function.__qualname__ = name
        function.__doc__ = doc
        return normalized(function)

    return decorate


def _is_labelled(value: Any, method: str) -> bool:
    return hasattr(value, "to_numpy") and hasattr(value, method) and not isinstance(value, Array)


def _run(function: Callable[..., Any], plan: _Plan, call: _Call) -> Any:
    values, named = call.values, call.named
    holder: Any
    for place, _, kind, parameter in plan.steps:
        holder = values if type(place) is int else named
        if type(holder[place]) not in kind.plain:
            call.parameter = parameter
            holder[place] = kind.convert(holder[place], call)
    if plan.lacks_device:
        for each in call.everything():
            if isinstance(each, Array):
                named["device"] = each.device
                break
    out = None
    if plan.out is not None:
        holder = values if type(plan.out) is int else named
        out = holder[plan.out] if plan.declares_out else named.pop("out")
    result = function(*values, **named)
    for host, x in call.written:
        store(host, x)
        result = host if result is x else result
    if out is None or result is out:
        return result
    if not isinstance(result, Array):
        raise errors.SignatureError("takes no out, since its result is not one array")
    return into(out, result, function.__name__)


def _arguments(
    function: Callable[..., Any], values: Sequence[Any], named: Mapping[str, Any]
) -> Iterable[tuple[Any, str, _Kind]]:
    """Each argument that a call would convert, with its annotation and kind."""
    for place, annotation, kind, _ in _plan(inspect.unwrap(function), len(values), *named).steps:
        yield values[place] if type(place) is int else named[place], annotation, kind


def holds_only_numbers(
    function: Callable[..., Any], values: Sequence[Any], named: Mapping[str, Any]
) -> bool:
    """Whether the server has a dtype for all of a call's data: no text, dates, objects or masks."""
    for value, annotation, kind in _arguments(function, values, named):
        if annotation.startswith("DType") and value is not None:
            if not is_ours(value):
                return False
        elif kind.data and type(value) not in kind.plain and not is_numeric(value):
            return False
    return True


def is_ours(dtype: Any) -> bool:
    """Whether the server has that dtype."""
    try:
        dtypes.as_dtype(dtype)
    except errors.DTypeError:
        return False
    return True


def is_numeric(value: Any) -> bool:
    """Whether an array-like can be uploaded."""
    if isinstance(value, Array):
        return True
    if isinstance(value, list | tuple):
        plain = set(map(type, value)) <= {Array, bool, int, float, complex}
        return plain or all(map(is_numeric, value))
    if isinstance(value, np.ndarray | np.generic):
        return is_ours(value.dtype) and not np.any(getattr(value, "mask", False))
    if hasattr(value, "__array__"):
        return getattr(getattr(value, "dtype", None), "kind", "f") in "biufc"
    return isinstance(value, int | float | complex | range | memoryview | Iterator | deque | array)


def written_by(
    function: Callable[..., Any], values: Sequence[Any], named: Mapping[str, Any]
) -> list[Any]:
    """The arguments to which a call would write."""
    found = _arguments(function, values, named)
    return [value for value, annotation, _ in found if annotation in ("Target", "Out")]
