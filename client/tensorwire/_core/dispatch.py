"""From a call of an op to a record in a session's queue.

The first call of some form runs the declaration and encodes a template. Later ones find that plan
in the session's cache, apply its rule to their shapes and bounds, and queue their words.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from tensorwire._core import arguments as _arguments
from tensorwire._core import plans
from tensorwire._core.arguments import (
    UnusualError,
    flatten_index,
    flatten_lengths,
    flatten_operand,
    setting_key,
)
from tensorwire._core.downloads import into, store
from tensorwire._core.handle import H, Handle, spec_in, upload
from tensorwire._session.connect import default_session
from tensorwire._session.device import Device
from tensorwire._session.exits import after_named_write
from tensorwire._session.recording import RECORDERS, current
from tensorwire._session.session import Session
from tensorwire._session.sites import here
from tensorwire_api import dtypes, errors, limits
from tensorwire_api.ops import creation, manipulation
from tensorwire_api.schema.argtypes import Role
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.signature import OpParameter
from tensorwire_api.schema.spec import Tensor

_SETTING, _TEXT, _DEVICE, _INDEX = Role.SETTING, Role.TEXT, Role.DEVICE, Role.INDEX


def call(
    kind: type[H], op: Op, values: Sequence[Any], named: Mapping[str, Any] | None = None
) -> Any:
    """Queue an op, and return its results as `kind`. This is the hot path of every op."""
    parameters: Sequence[OpParameter] = op.signature.positional
    key: list[Any] = [op]
    if named or len(values) > len(parameters):
        names = tuple(named or ())
        if (given := arranged(op, len(values), names)) is None:
            return _call_as_numpy(kind, op, values, dict(named or {}))
        parameters = given
        values = (*values, *named.values()) if named else values
        key.append(parameters)
    if RECORDERS and (recorder := current()) is not None:
        return recorder.record(op, parameters, values)
    record: list[Any] = [None, here(3)]
    operands: list[Any] = []
    bounds: list[int] = []
    session = None
    try:
        for parameter, value in zip(parameters, values):  # noqa: B905 (defaults are left out)
            role = parameter.role
            if role is _SETTING or role is _TEXT:
                if parameter.type.bounds:
                    flatten_lengths(value, key, record, bounds)
                else:
                    key.append(value if type(value) is int else setting_key(value))
            elif role is _INDEX:
                flatten_index(kind, value, key, record, operands, bounds)
            elif role is _DEVICE:
                is_device = isinstance(value, Device)
                session = value.session if is_device else session
                key.append(value if is_device else setting_key(value))
            elif type(value) is kind:
                spec = value._spec
                session = spec.device.session
                key.append(spec.kind)
                record.append(value._id)
                operands.append(value)
            else:
                flatten_operand(kind, parameter, value, key, record, operands)
    except UnusualError:
        return call_converted(kind, op, parameters, values)
    except errors.Error as error:
        raise errors.in_op(error, op.name) from None
    if session is None:
        session = device_of(kind, operands).session
    sizes: list[Any] = [each._spec for each in operands if type(each) is kind]
    sizes += bounds
    plan = session._plans.get(form := tuple(key))
    if plan is not None and (sized := plan.rule(*sizes)):
        specs = [] if plan.written is not None else sized[:1]
    else:
        plan = session._plans.get((form, *sizes))
        plan = plan or _plan(session, op, parameters, values, form, sizes, len(record))
        specs = plan.specs
    record[0] = plan.template
    queue = session._queue
    queue.ops += 1
    if plan.plain:
        record.append(id_ := session._next_id())
        queue.records.extend(record)
        result: Any = kind(id_, specs[0])
        if (base := plan.bases[0]) is not None:
            result._share(operands[base])
    else:
        result = _queue_other(kind, session, plan, specs, record, operands)
    if queue.ops >= queue.due:
        session._link.nudge(session._timeout)
    return result


def _queue_other(
    kind: type[H],
    session: Session,
    plan: plans.CallPlan,
    specs: Sequence[Tensor],
    record: list[Any],
    operands: list[Any],
) -> Any:
    """Queue an op that writes, waits, or has several results or none."""
    if plan.written is not None and (cell := operands[plan.written]._named):
        del cell[1:]  # `iteration.drop_note`, before a wait that could be interrupted
    ids = [session._next_id() for _ in specs]
    record += ids
    if plan.waits:
        outcome = session._send(record, outcome={"ids": ids})
    else:
        session._queue.records.extend(record)
    results = [kind(id_, spec) for id_, spec in zip(ids, specs, strict=True)]
    for result, base in zip(results, plan.bases, strict=True):
        if base is not None:
            result._share(operands[base])
    if plan.waits:
        for result, contents in zip(results, session._wait(outcome).tensors, strict=True):
            result._spec = spec_in(session, contents)
    if plan.written is not None:
        target = operands[plan.written]
        if target._named and target._named[0]:
            after_named_write(session)
        return target
    return results[0] if plan.single else tuple(results)


@functools.lru_cache(maxsize=1024)
def arranged(op: Op, count: int, names: tuple[str, ...]) -> tuple[OpParameter, ...] | None:
    """The parameters that take `count` values and then these names; None if they do not fit."""
    return op.signature.arrange(count, names)


def _call_as_numpy(kind: type[H], op: Op, values: Sequence[Any], named: dict[str, Any]) -> Any:
    """Run a call that fits the op but for NumPy's `out`, which libraries pass blindly."""
    known, own = op.signature.parameters, dict(named)
    out = own.pop("out", None) if "out" not in known and op.signature.returns is Tensor else None
    if arranged(op, len(values), tuple(own)) is None:
        _refuse(op, values, named)
    return into(out, call(kind, op, values, own), op.name)


def _refuse(op: Op, values: Sequence[Any], named: Mapping[str, Any]) -> Any:
    def shown(value: Any) -> Any:
        return _arguments.placeholders(None, value, itertools.count())

    raise op.signature.mismatch([*map(shown, values)], {n: shown(v) for n, v in named.items()})


def _devices_in(values: Sequence[Any], kind: type | None = None) -> Iterator[Device]:
    for value in values:
        for item in value if isinstance(value, tuple | list) else (value,):
            if isinstance(item, Handle) and kind in (None, type(item)):
                yield item._spec.device
            elif isinstance(item, Device):
                yield item


def device_of(kind: type[H], values: Sequence[Any]) -> Device:
    """Where a call runs. An unpickled array decides only if no other does."""
    device = next(_devices_in(values, kind), None)
    if device is None and values and (inner := first_handle(values)) is not None:
        device = inner._spec.device
    return device or default_session()._default_device


def call_converted(
    kind: type[H], op: Op, parameters: Sequence[OpParameter], values: Sequence[Any]
) -> Any:
    """Make the arguments plain, uploading the array-likes among them, and call again."""
    given = list(zip(parameters, values, strict=False))
    device = device_of(kind, values)

    def as_tensor(value: Any) -> H:
        return stacked(kind, value, None, device)

    try:
        for parameter, value in given:
            if parameter.role is _DEVICE and isinstance(value, str):
                device = device.session._device(value)
            elif parameter.name == "out" and isinstance(value, np.ndarray):
                others = {p.name: v for p, v in given if p is not parameter}
                return store(value, call(kind, op, (), others))
            elif parameter.role is Role.WRITTEN and not isinstance(value, kind | None):
                _refuse(op, (), {p.name: v for p, v in given})
        named = {p.name: _arguments.plain(p, value, as_tensor) for p, value in given}
    except errors.Error as error:
        raise errors.in_op(error, op.name) from None
    return call(kind, op, (), named)


def first_handle(value: Any) -> Handle | None:
    """An array from among nested lists, if they hold any."""
    level = [value]
    for _ in range(limits.DIMENSIONS.value + 1):
        kinds = set(map(type, level))  # which spares long lists of numbers a loop in Python
        if any(issubclass(each, Handle) for each in kinds):
            return next(item for item in level if isinstance(item, Handle))
        if not any(issubclass(each, list | tuple) for each in kinds):
            break
        rows = {id(item): item for item in level if isinstance(item, list | tuple)}
        level = list(itertools.chain.from_iterable(rows.values()))
    return None


def beside(kind: type[H], values: Sequence[Any]) -> list[H]:
    """Tensors as they are, and anything else uploaded to the device of the first of them."""
    device = device_of(kind, values)
    return [stacked(kind, value, None, device) for value in values]


def stacked(
    kind: type[H], value: Any, dtype: dtypes.DType | None, device: Device, depth: int = 0
) -> H:
    """A tensor from any array-like. Our arrays among nested lists are joined on the server."""
    limits.DIMENSIONS.check(depth)
    if isinstance(value, kind):
        if type(value) is not kind:
            value = value._place(device.session)
        same = dtype is None or dtype == value._spec.dtype
        return value if same else cast(H, call(kind, creation.astype, (value, dtype)))
    if first_handle(value) is None:
        host = to_host(value, dtype)
        return upload(kind, host, dtypes.as_dtype(host.dtype), device)
    items = [stacked(kind, item, dtype, device, depth + 1) for item in value]
    join, most = manipulation.stack, limits.SEQUENCE_ITEMS.value
    while join is manipulation.stack or len(items) > 1:
        items = [call(kind, join, (items[i : i + most],)) for i in range(0, len(items), most)]
        join = manipulation.concat
    return items[0]


def to_host(value: Any, dtype: dtypes.DType | None = None) -> NDArray[Any]:
    """`numpy.asarray`, with typed errors."""
    if isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise errors.DTypeError(
            "an upload would lose the array's mask; give {accepted}", accepted="array.filled(value)"
        )
    try:
        return np.asarray(value, dtype)
    except errors.Error:
        raise
    except OverflowError as error:
        raise errors.IntegerOverflowError("{cause}", cause=error) from None
    except TypeError as error:
        raise errors.DTypeError("{cause}", cause=error) from None
    except ValueError as error:
        kind = errors.ShapeError if "sequence" in str(error) else errors.InvalidValueError
        raise kind("{cause}", cause=error) from None


def _plan(
    session: Session,
    op: Op,
    parameters: Sequence[OpParameter],
    values: Sequence[Any],
    key: plans.Key,
    sizes: list[Any],
    words: int,
) -> plans.CallPlan:
    slots = itertools.count()
    arguments = {
        parameter.name: _arguments.placeholders(parameter, value, slots)
        for parameter, value in zip(parameters, values, strict=False)
    }
    try:
        for device in _devices_in(values):
            device.session._require_usable()  # first, since a loss can cause a mismatch
        for device in _devices_in(values):
            if device.session is not session:
                raise errors.DeviceMismatchError(
                    "{first} of the session with {first_address} and {second} of the session with "
                    "{second_address} are in different sessions; move an array with "
                    "tensorwire.asarray(array, device=other.device)",
                    first=device,
                    first_address=device.session.address,
                    second=next(d for d in _devices_in(values) if d.session is session),
                    second_address=session.address,
                )
        session._require_usable()
        return plans.make(session, op, arguments, key, sizes, words)
    except errors.Error as error:
        raise errors.in_op(error, op.name) from None
