"""Functions with names, which outlive a session and can be called from any language."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.checks import errors_of
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import call, first_handle, to_host
from tensorwire._core.files import FIRST_ID
from tensorwire._core.handle import spec_in
from tensorwire._core.names import require_name
from tensorwire._core.scalars import as_array
from tensorwire._jit import structure
from tensorwire._jit.independence import require_independent
from tensorwire._jit.spans import Spans, require_rows_apart
from tensorwire._jit.trace import Trace
from tensorwire._numpy.random.generator import Generator
from tensorwire._session.connect import default_session, successor
from tensorwire._session.device import Device
from tensorwire._session.recording import forbid_waiting
from tensorwire._session.session import Session
from tensorwire_api import dtypes, errors, limits
from tensorwire_api.ops import creation, memory
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1.service_pb2 import DeleteFunctionRequest
from tensorwire_api.v1.tensor_pb2 import Function

_ROWS = (1, 2, 4, 8, 16, 32, 128, 512)
_MOST_BATCH_BYTES = 32 * limits.MIB  # of arguments; past this, merging more rows gains nothing
_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}
_TRIED_ROWS, _MOST_EXAMPLE_ROWS = 4, 64

ADAPTERS: list[Callable[[Any, Sequence[Any]], Any]] = []
"""Each turns another library's model and examples into a function and arrays, or gives None."""


def publish_function(
    name: str,
    f: Callable[..., Any],
    *examples: ArrayLike,
    batched: bool = False,
    persist: bool = False,
    replace: bool = False,
) -> None:
    """Trace a function as `jit` does, and name it for any client to call. This waits.

    Args:
        name: As a tensor's name. It belongs to your identity, and outlives the session.
        f: The function. The arrays that it closes over stay alive, under your quota.
        *examples: One for each parameter, with its dtype and shape. The rest keep their defaults.
        batched: The first axis of every argument and result is independent rows. The server then
            takes any number of them, and merges calls that wait at the same time.
        persist: Also write it, with its arrays as they are now, under the server's `--data-dir`.
            The server publishes it again when it starts.
        replace: The name may be in use. No call fails in between.
    """
    forbid_waiting()
    require_name("publish_function", name)
    with errors_of("publish_function"):
        for adapt in ADAPTERS:
            f, examples = adapt(f, examples) or (f, examples)
        parameters = _parameters(f, len(examples))
        given = [_example(*each) for each in zip(parameters, examples, strict=True)]
        devices = (each.device for each in given if isinstance(each, Array))
        device = next(devices, None) or default_session()._default_device
        session = _require_publishing(device.session)
        specs = [Tensor(each.shape, dtypes.as_dtype(each.dtype)) for each in given]
        counts = _row_counts(parameters, specs) if batched else [None]
        uploads: dict[Any, Array] = {}
        variants = {rows: _Variant(f, specs, rows, device, uploads) for rows in counts}
        first, *others = variants.values()
        if any(each.structure != first.structure for each in others):
            raise errors.InvalidValueError(
                "what the function returns depends on the number of rows"
            )
        if batched:
            _require_rows(variants, given, device)
        seeds: dict[Generator, int] = {}
        header = {"name": name, "parameters": parameters, "results": first.results}
        request = {
            "header": header | {"batched": bool(batched), "structure": json.dumps(first.structure)},
            "variants": [each.trace.variant(seeds) for each in variants.values()],
            "persist": bool(persist),
            "replace": bool(replace),
        }
        session._ask(publish_function=request)


class _Variant:
    """A trace of the function for some number of rows, or with None for the examples' shapes."""

    def __init__(
        self,
        f: Callable[..., Any],
        specs: Sequence[Tensor],
        rows: int | None,
        device: Device,
        uploads: dict[Any, Array],
    ) -> None:
        leaves: list[tuple[str, Any]] = []
        nests, self.spans = [], Spans()

        def flat(*arguments: Array) -> list[Array]:
            with self.spans.noting():
                nests.append(structure.flatten(f(*arguments), leaves))
            limits.PUBLISHED_TENSORS.check(len(leaves))
            # A copy, so that no result shares memory with an argument or a closed-over array.
            return [call(Array, creation.copy, (_result(*each, device),)) for each in leaves]

        shapes = (each.shape if rows is None else (rows, *each.shape[1:]) for each in specs)
        stand_ins = [
            as_array(
                call(Array, memory.uninitialized, (shape,), {"dtype": x.dtype, "device": device})
            )
            for shape, x in zip(shapes, specs, strict=True)
        ]
        try:
            self.trace = Trace(flat, stand_ins, {}, uploads)
        except (errors.ShapeError, errors.ReshapeError, errors.IndexOutOfRangeError) as error:
            if rows is None:
                raise
            message = "a batched function takes any number of rows, and with {rows}: {message}"
            raise errors.reworded(error, message, rows=rows) from error
        self.structure, self.results = nests[0], [name for name, _ in leaves]
        self.shapes = [spec.shape for spec, _, _ in self.trace._outputs]


def _parameters(f: Callable[..., Any], count: int) -> list[str]:
    if not callable(f):
        raise errors.SignatureError("takes a function, not {type}", type=type(f).__name__)
    limits.PUBLISHED_TENSORS.check(count)
    try:
        signature = inspect.signature(f)
    except ValueError:  # a built-in function with no signature
        return [f"input{place}" for place in range(count)]
    try:
        bound = signature.bind(*range(count)).arguments
    except TypeError as error:
        message = "needs an example for each parameter of {signature}: {cause}"
        raise errors.SignatureError(message, signature=signature, cause=error) from None
    return [
        each
        for name, taken in bound.items()
        for each in ([f"{name}{n}" for n in range(len(taken))] if type(taken) is tuple else [name])
    ]


def _example(name: str, value: Any) -> Any:
    array = asarray(value) if first_handle(value) is not None else to_host(value)
    if isinstance(array, np.ndarray) and array.dtype.kind in "OSU":
        raise errors.SignatureError(
            "the example for '{parameter}' is a {type}, and a parameter is one array; close over "
            "anything else, or bind it with functools.partial",
            parameter=name,
            type=type(value).__name__,
        )
    return array


def _result(name: str, value: Any, device: Device) -> Array:
    if not isinstance(value, Array | np.ndarray | np.generic | bool | int | float | complex):
        message = "the result '{parameter}' is a {type}, and not an array"
        raise errors.SignatureError(message, parameter=name, type=type(value).__name__)
    return value if isinstance(value, Array) else asarray(value, device=device)


def _row_counts(parameters: Sequence[str], specs: Sequence[Tensor]) -> list[Any]:
    if not specs:
        raise errors.SignatureError("a batched function needs a parameter, to have rows")
    for name, spec in zip(parameters, specs, strict=True):
        if not spec.ndim or spec.shape[0] != specs[0].shape[0]:
            raise errors.ShapeError(
                "the first axis of each argument of a batched function is its rows, but the "
                "example for '{parameter}' has shape {shape}; close over what all rows share",
                parameter=name,
                shape=spec.shape,
            )
    row_bytes = sum(Tensor(each.shape[1:], each.dtype).nbytes for each in specs)
    return [rows for rows in _ROWS if rows <= 2 or rows * row_bytes <= _MOST_BATCH_BYTES]


def _require_rows(variants: dict[Any, _Variant], examples: Sequence[Any], device: Device) -> None:
    single = variants[1]
    for rows, variant in variants.items():
        for name, shape, first in zip(single.results, variant.shapes, single.shapes, strict=True):
            if shape != (rows, *first[1:]):
                raise errors.ShapeError(
                    "the first axis of each result of a batched function is its rows, but for "
                    "{rows} rows '{parameter}' has shape {shape}",
                    rows=rows,
                    parameter=name,
                    shape=shape,
                )
    if any(place >= len(examples) for each in variants.values() for place in each.trace._written):
        return  # the server refuses that, and a trial would write those arrays
    *_, fewer, more = variants
    require_rows_apart(variants[fewer].spans, variants[more].spans, more // fewer)
    rows = _TRIED_ROWS if _TRIED_ROWS in variants else 2
    some = (each[:_MOST_EXAMPLE_ROWS] for each in examples)
    hosts = [each.numpy() if isinstance(each, Array) else each for each in some]
    traces, made_up = (single.trace, variants[rows].trace), not single.spans.has_while_loop
    require_independent(*traces, rows, hosts, single.results, device, made_up=made_up)


def _require_publishing(session: Session) -> Session:
    if not session._has_publishing:
        raise errors.PreconditionError("the server is too old for published functions; upgrade it")
    return session


def lookup_function(name: str) -> PublishedFunction:
    """The function of that name, to call in the default session. This waits."""
    require_name("lookup_function", name)
    return PublishedFunction(_require_publishing(default_session()), name)


def unpublish_function(name: str) -> None:
    """Remove a function, with its memory and its file. This waits."""
    require_name("unpublish_function", name)
    request = DeleteFunctionRequest(name=name)
    _require_publishing(default_session())._call("DeleteFunction", request, repeatable=False)


class PublishedFunction:
    """What `lookup_function` gives. Each call goes to the function that has the name by then."""

    def __init__(self, session: Session, name: str) -> None:
        self._session, self._name = session, name
        self._described = self._describe()

    def _describe(self) -> Function:
        return self._session._ask(lookup_function={"name": self._name}).function

    def __repr__(self) -> str:
        return f"<tensorwire function {self._described.signature}>"

    def __call__(self, /, *values: ArrayLike, **named: ArrayLike) -> Any:
        """The results, as arrays in the function's own structure. This waits.

        An argument that is not on the server takes its parameter's dtype, if it is of that kind.
        """
        self._session = successor(self._session)
        try:
            return self._call(values, named)
        except (errors.SignatureError, errors.DTypeError):  # perhaps it has been replaced
            known, self._described = self._described, self._describe()
            if known == self._described:
                raise
        return self._call(values, named)

    def _call(self, values: Sequence[Any], named: dict[str, Any]) -> Any:
        session, parameters = self._session, {x.name: x for x in self._described.parameters}
        given = dict(zip(parameters, values, strict=False))
        for name in [*given.keys() & named.keys(), *[str(len(given))] * (len(values) > len(given))]:
            raise self._about(errors.SignatureError("it is one too many"), name)
        arrays = {}
        for name, value in (given | named).items():
            try:
                dtype = dtypes.as_dtype(parameters[name].dtype) if name in parameters else None
                if dtype and type(value) is list and not value and self._described.batched:
                    value = np.empty((0, *parameters[name].shape[1:]), dtype)
                arrays[name] = self._argument(value, dtype)
            except errors.Error as error:
                raise self._about(error, name) from None
        first = FIRST_ID + session._next_id() * limits.FILE_ARRAYS.value
        ids = {name: x._id for name, x in arrays.items()}
        request = {"name": self._name, "arguments": ids, "first_id": first, "leading": [*given]}
        reply = session._ask(call_published=request)
        results = [Array(first + n, spec_in(session, x)) for n, x in enumerate(reply.tensors)]
        if not reply.text:  # it was published by a client in another language
            return dict(zip(reply.names, results, strict=True))
        return structure.rebuild(json.loads(reply.text), results)

    def _argument(self, value: Any, dtype: dtypes.DType | None) -> Array:
        device = self._session._device(self._described.device)
        if first_handle(value) is not None:
            x = asarray(value)._place(self._session)
            if x.device.session is not self._session:
                x.device.session._require_usable()  # a loss can cause a mismatch
                raise errors.DeviceMismatchError("it is in another session than the function")
            del (x._named or [])[1:]  # `iteration.drop_note`, since the function may write it
            return x  # type: ignore[no-any-return]
        host = to_host(value)
        if dtype is None or host.dtype == dtype:
            return asarray(host, device=device)
        if (
            host.size
            and _RANKS[dtypes.kind(dtypes.as_dtype(host.dtype))] > _RANKS[dtypes.kind(dtype)]
        ):
            message = "it is {dtype}, and must be {expected}"
            raise errors.DTypeError(message, dtype=host.dtype, expected=dtype)
        with np.errstate(over="ignore"):
            cast = host.astype(dtype)
        if dtype in dtypes.INTEGER and not np.array_equal(cast, host):
            raise errors.IntegerOverflowError("its values do not fit {dtype}", dtype=dtype)
        return asarray(cast, device=device)

    def _about(self, error: errors.Error, name: str) -> errors.Error:
        message = "{function}: argument '{parameter}': {message}; expected {signature}"
        signature = self._described.signature
        return errors.reworded(
            error, message, function=self._name, parameter=name, signature=signature
        )
