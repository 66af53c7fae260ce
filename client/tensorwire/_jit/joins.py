"""Where two paths of control meet, both must leave values of one kind in the same buffer."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import call
from tensorwire._jit.numbers import NUMBERS, as_operand, is_weak, of_scalar
from tensorwire._jit.recorder import Recorder
from tensorwire._jit.traced import Traced, TracedNumber
from tensorwire._jit.trees import constant_key
from tensorwire._session.device import Device
from tensorwire_api import dtypes, errors, limits
from tensorwire_api.ops import creation
from tensorwire_api.schema.spec import Ints, Tensor


class ValueKind(NamedTuple):
    """What the code after a join knows of a value."""

    shape: Ints
    dtype: dtypes.DType
    is_number: bool
    weak: bool

    def spec(self, device: Device) -> Tensor:
        """That of a new buffer for such a value."""
        return device.session._intern(Tensor(self.shape, self.dtype), device)

    def dress(self, buffer: Traced) -> Traced:
        """The buffer, as a value of this kind."""
        return TracedNumber(buffer, weak=self.weak) if self.is_number else buffer

    @property
    def promotable(self) -> dtypes.Promotable:
        """What it brings to type promotion."""
        return as_operand(self.dtype.type(0).item()).promotable if self.weak else self.dtype

    def __str__(self) -> str:
        if self.weak:
            return f"a Python {type(self.dtype.type(0).item()).__name__}"
        return f"{self.dtype} with shape {self.shape}"


def kind_of(value: Any) -> ValueKind | None:
    """The kind of an array or a number; None for anything else, which is a constant."""
    if type(value) in NUMBERS:
        return ValueKind((), dtypes.DEFAULTS[type(value)], True, True)
    if not isinstance(value, Array):
        return None
    return ValueKind(value.shape, value.dtype, type(value) is TracedNumber, is_weak(value))


def joined(first: ValueKind, value: Any, what: str) -> ValueKind:
    """The kind that holds both. Only a Python number may give way to the other's dtype."""
    if (second := kind_of(value)) is None:
        raise _differ(errors.SignatureError, what, "type", first, type(value).__name__)
    if first.shape != second.shape:
        raise _differ(errors.ShapeError, what, "shape", first, second)
    dtype = dtypes.promote(first.promotable, second.promotable)
    if any(not each.weak and each.dtype != dtype for each in (first, second)):
        raise _differ(errors.DTypeError, what, "dtype", first, second)
    weak = first.weak and (second.weak or dtype == dtypes.bool_)  # bools all promote alike
    return ValueKind(first.shape, dtype, first.is_number, weak)


def require_same_constant(first: Any, second: Any, what: str) -> None:
    """What is neither an array nor a number cannot depend on the path that was taken."""
    if constant_key(first) != constant_key(second):
        raise _differ(errors.SignatureError, what, "a constant", repr(first), repr(second))


def _differ(kind: type[errors.Error], what: str, how: str, first: Any, second: Any) -> errors.Error:
    return kind(
        f"{{what}} differ in {how}: {{first}} and {{second}}", what=what, first=first, second=second
    )


def at(path: str) -> str:
    """Words that say which leaf is meant."""
    return path and f" at {path}"


def home(recorder: Recorder) -> Device:
    """Where numbers are kept."""
    return recorder.device or recorder.session._default_device


def on_server(recorder: Recorder, leaf: Any) -> Any:
    """A leaf with NumPy's values uploaded. A real array is captured, but given back as it is."""
    if isinstance(leaf, np.generic):
        return of_scalar(leaf, home(recorder))
    if isinstance(leaf, np.ndarray):
        return asarray(leaf, device=home(recorder))
    if isinstance(leaf, Array):
        recorder.traced(leaf)
    return leaf


def predicate(recorder: Recorder, op: str, value: Any) -> Traced:
    """A condition as a 0-d bool."""
    if not isinstance(value, (Array, np.ndarray, np.generic, *NUMBERS)):
        raise errors.SignatureError(
            "{op}: the condition is a {type}, not an array", op=op, type=type(value).__name__
        )
    x = value if isinstance(value, Array) else asarray(value, device=home(recorder))
    if x.shape:
        raise errors.ShapeError(
            "{op}: the condition has shape {shape}, and must be 0-d; reduce it with any or all",
            op=op,
            shape=x.shape,
        )
    return recorder.traced(x.astype(dtypes.bool_, copy=False))


def copy_as(value: Any, spec: Tensor) -> None:
    """Record one op, whose result has that spec and the values of an array or a number."""
    if not isinstance(value, Array):
        call(Array, creation.full, ((), value), {"dtype": spec.dtype, "device": spec.device})
    elif value.dtype == spec.dtype:
        value.copy()
    else:
        value.astype(spec.dtype)


def assign(buffer: Traced, value: Any) -> None:
    """Overwrite a buffer, even one that stands for a number."""
    if isinstance(buffer, TracedNumber):
        buffer = buffer.as_array()
        if isinstance(value, Array) and value.device != buffer.device:  # a number has no device
            value = value.to_device(buffer.device)
    buffer[...] = value


@contextlib.contextmanager
def nested(recorder: Recorder) -> Iterator[None]:
    """Count one more level of loops and branches."""
    limits.FUNCTION_NESTING.check(recorder.depth + 1)
    recorder.depth += 1
    try:
        yield
    finally:
        recorder.depth -= 1
