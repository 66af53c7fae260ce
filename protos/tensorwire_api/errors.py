"""Every kind of failure, with its reason on the wire and its gRPC status.

These classes are the one table: `status.py` maps through them in both directions. A message is
enough by itself, and each of its variables is also in `metadata`. Variables are clipped and made
printable here, so that no caller's text can overflow a trailer or forge a line of a log.
"""

from __future__ import annotations

import difflib
import heapq
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    import grpc

# gRPC refuses trailers over 8 KiB at random. A status holds the message twice and the variables
# once more, and percent-encoding can triple one of the two messages.
VARIABLE_BYTES = 320
_MESSAGE_BYTES = 900
_COMPARED = 16  # names that share most pairs of letters with one that was not found


def printable(text: str) -> str:
    """The text, with an escape for each character that could break a line or steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def clip(text: str, limit: int = VARIABLE_BYTES) -> str:
    """Escape what is not printable, and cut at a character boundary to `limit` bytes."""
    return _cut(printable(text[: limit + 1]), limit)


def _cut(text: str, limit: int) -> str:
    encoded = text.encode(errors="backslashreplace")
    if len(encoded) <= limit:
        return encoded.decode()
    return encoded[: limit - 3].decode(errors="ignore") + "..."


def _show(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > 256:  # str() refuses the longest ints
        return f"an integer of {value.bit_length()} bits"
    return clip(str(value))


class Error(Exception):
    """The base of all tensorwire errors, and the class of a reason that this version lacks."""

    reason: str = "OTHER"
    """The `reason` of the status's `google.rpc.ErrorInfo`."""
    metadata: dict[str, str]
    """The variables of the message."""
    _status: str = "UNKNOWN"
    _case = ""
    """Set in a subclass that shares its base's reason. It travels as the variable `case`."""

    def __init__(self, message: str = "", /, **variables: object) -> None:
        self.metadata = {name: _show(value) for name, value in variables.items()}
        text = message.format_map(self.metadata) if variables else message
        Exception.__init__(self, _cut(text, _MESSAGE_BYTES))
        if self._case:
            self.metadata["case"] = self._case

    __str__ = Exception.__str__  # NumPy's AxisError would make a message of its own

    @property
    def code(self) -> grpc.StatusCode:
        """The gRPC status code."""
        import grpc  # here, so that declarations load without gRPC

        return grpc.StatusCode[self._status]

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (self.reason, self._status, str(self), self.metadata)


class ReshapeError(Error, ValueError):
    """The new shape has another element count."""

    reason, _status = "INVALID_RESHAPED_TENSOR_SIZE", "INVALID_ARGUMENT"


class UninitializedMemoryError(Error):
    """The tensor has no current copy."""

    reason, _status = "UNINITIALIZED_MEMORY", "FAILED_PRECONDITION"


class CopyNotFoundError(Error):
    """The device holds no copy to release."""

    reason, _status = "ALLOCATED_MEMORY_NOT_FOUND_FOR_DEVICE", "NOT_FOUND"


class CopyLimitError(Error):
    """The storage already has 64 device copies."""

    reason, _status = "BITMAP_CAPACITY_EXCEEDED", "RESOURCE_EXHAUSTED"


class AllocationError(Error, MemoryError):
    """The device is full, or the quota is spent."""

    reason, _status = "MEMORY_ALLOCATION_FAILED", "RESOURCE_EXHAUSTED"


class SyncError(Error):
    """A copy between devices failed."""

    reason, _status = "MEMORY_SYNCHRONIZATION_FAILED", "INTERNAL"


class NoSyncRouteError(Error):
    """There is no way between two devices."""

    reason, _status = "NO_AVAILABLE_SYNCHRONIZATION_ROUTE", "FAILED_PRECONDITION"


class FrameworkError(Error):
    """CUDA or one of its libraries failed."""

    reason, _status = "FRAMEWORK", "INTERNAL"


class UnknownError(Error):
    """Something unforeseen. The server's log has the same id."""

    reason, _status = "OTHER", "UNKNOWN"


class PreconditionError(Error):
    """The call cannot work in this state: a last current copy, a closed session, a fork."""

    reason, _status = "PRECONDITION_FAILED", "FAILED_PRECONDITION"


class TraceError(Error, TypeError):
    """A function under `jit` needs a value while it is traced, or a traced array has escaped."""

    reason, _status = "NOT_TRACEABLE", "FAILED_PRECONDITION"


class AbortedError(Error):
    """The server is shutting down."""

    reason, _status = "ABORTED", "ABORTED"


class CancelledError(Error):
    """The work was cancelled before it started, or was stopped part-way."""

    reason, _status = "CANCELLED", "CANCELLED"


class SessionLostError(Error):
    """The grace period is over or the server restarted, so the session's tensors are gone."""

    reason, _status = "SESSION_LOST", "ABORTED"


class DeviceLostError(Error):
    """A CUDA error has left the device unusable until the server restarts."""

    reason, _status = "DEVICE_LOST", "UNAVAILABLE"


class UnavailableError(Error, ConnectionError):
    """Nothing answers at the address."""

    reason, _status = "SERVER_UNAVAILABLE", "UNAVAILABLE"


class WaitTimeoutError(Error, TimeoutError):
    """A wait outlasted the session's timeout. The work goes on, and the session is usable."""

    reason, _status = "TIMEOUT", "DEADLINE_EXCEEDED"


class SignatureError(Error, TypeError):
    """The arguments have the wrong types or count."""

    reason, _status = "SIGNATURE_MISMATCH", "INVALID_ARGUMENT"


class DTypeError(Error, TypeError):
    """The dtype is unknown, or the op does not take it."""

    reason, _status = "DTYPE_MISMATCH", "INVALID_ARGUMENT"


class ShapeError(Error, ValueError):
    """The shapes do not fit the op or each other."""

    reason, _status = "SHAPE_MISMATCH", "INVALID_ARGUMENT"


class MatrixShapeError(ShapeError, np.linalg.LinAlgError):
    """An operand is not a matrix, or not a square one."""

    _case = "matrix"


class DeviceMismatchError(Error, ValueError):
    """The operands are on different devices or in different sessions."""

    reason, _status = "DEVICE_MISMATCH", "INVALID_ARGUMENT"


class InvalidValueError(Error, ValueError):
    """An argument has the right type and a value that cannot be used."""

    reason, _status = "INVALID_VALUE", "INVALID_ARGUMENT"


class IntegerOverflowError(InvalidValueError, OverflowError):
    """A number is not a value of the integer dtype that it must take."""

    _case = "overflow"


class ArgumentCountError(InvalidValueError, TypeError):
    """There are too many or too few of the arguments that go with the axes."""

    _case = "count"


class AxisError(Error, np.exceptions.AxisError):
    """The tensor has no such axis."""

    reason, _status = "AXIS_OUT_OF_RANGE", "INVALID_ARGUMENT"


class IndexOutOfRangeError(Error, IndexError):
    """An index does not fit the tensor."""

    reason, _status = "INDEX_OUT_OF_RANGE", "OUT_OF_RANGE"


class LinAlgError(Error, np.linalg.LinAlgError):
    """A matrix is singular or not positive definite, or an iteration did not converge."""

    reason, _status = "LINALG_FAILED", "INVALID_ARGUMENT"


class NotFoundError(Error, LookupError):
    """No tensor, op, device, file, function, session or identity has that name."""

    reason, _status = "TENSOR_NOT_FOUND", "NOT_FOUND"

    @classmethod
    def _among(cls, kind: str, name: str, known: Iterable[str]) -> Self:
        # Matching is quadratic in the length, so both the names and their number are bounded.
        # The list is made in one step, since another thread may be changing `known`.
        # `chain` keeps the making of its iterator inside that step.
        by_start = {other[:40].lower(): other for other in list(islice(chain(known), 1000))}
        typed = name[:40].lower()
        pairs = {typed[n : n + 2] for n in range(len(typed))}
        likely = heapq.nlargest(_COMPARED, by_start, lambda x: sum(map(x.__contains__, pairs)))
        close = difflib.get_close_matches(typed, likely, cutoff=0.5)
        nearest = [by_start[start] for start in close] or list(by_start.values())[:3]
        hint = "; nearest: {nearest}" if nearest else ""
        message = f"no {kind} is named '{{name}}'{hint}"
        return cls._of(kind, message, name=name, nearest=", ".join(nearest))

    @classmethod
    def _of(cls, kind: str, message: str, /, **variables: object) -> Self:
        error = cls(message, **variables)
        error.reason = f"{kind.upper()}_NOT_FOUND"
        return error


class AlreadyExistsError(Error):
    """The name is in use, and `replace` was not given."""

    reason, _status = "TENSOR_ALREADY_EXISTS", "ALREADY_EXISTS"


class ConflictError(Error):
    """A name is no longer what the caller took it to be. Look it up, and try again."""

    reason, _status = "CONFLICT", "ABORTED"


class IncompleteTransferError(Error):
    """A transfer ended with fewer bytes than it declared."""

    reason, _status = "INCOMPLETE_TRANSFER", "DATA_LOSS"


class LimitError(Error):
    """The call is past a stated limit."""

    reason, _status = "LIMIT_EXCEEDED", "RESOURCE_EXHAUSTED"


class AuthenticationError(Error):
    """The server does not accept the caller's credentials."""

    reason, _status = "UNAUTHENTICATED", "UNAUTHENTICATED"


class PermissionDeniedError(Error):
    """Only an operator may make the call."""

    reason, _status = "PERMISSION_DENIED", "PERMISSION_DENIED"


BY_REASON: dict[str, type[Error]] = {
    **{cls.reason: cls for cls in Error.__subclasses__()},
    **{
        f"{kind}_NOT_FOUND": NotFoundError
        for kind in ("OP", "DEVICE", "FILE", "FUNCTION", "SESSION", "IDENTITY")
    },
}

_BY_CASE = {
    (cls.reason, cls._case): cls
    for cls in (ArgumentCountError, IntegerOverflowError, MatrixShapeError)
}

not_found, missing = NotFoundError._among, NotFoundError._of


def restore(reason: str, status: str, message: str, metadata: Mapping[str, str]) -> Error:
    """Rebuild an error from its parts, as they come from the wire or from a pickle."""
    error = (_BY_CASE.get((reason, metadata.get("case", ""))) or BY_REASON.get(reason, Error))()
    error.args, error.reason, error._status = (message,), reason, status
    error.metadata = dict(metadata)
    return error


def reworded(error: Error, message: str = "{message}", /, **variables: object) -> Error:
    """A copy of `error` with no traceback, in whose new text `{message}` stands for the old."""
    added = {name: _show(value) for name, value in variables.items()}
    text = message.format(message=error, **added)
    return restore(error.reason, error._status, text, error.metadata | added)


def passing(error: Error, seconds: float) -> Error:
    """A copy of a refusal that will pass by itself, which says when the caller may try again."""
    return reworded(error, retry_after=f"{seconds:g}")


def in_op(error: Error, op: str) -> Error:
    """A copy of `error` that starts with the op's name, unless it names an op already."""
    return reworded(error) if "op" in error.metadata else reworded(error, "{op}: {message}", op=op)
