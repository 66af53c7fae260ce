"""Records the ops of one thread as a function. It queues nothing, except the uploads.

A record has the words that `dispatch.call` would queue, with the numbers of the function's own
values in place of ids. A real array that an op touches is *captured*: it becomes one more input.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorwire._core import arguments
from tensorwire._core.array import Array
from tensorwire._core.checks import errors_of
from tensorwire._core.dispatch import call, call_converted
from tensorwire._core.handle import Handle, upload
from tensorwire._core.scalars import like
from tensorwire._jit import numbers
from tensorwire._jit.traced import Region, Traced, TracedNumber
from tensorwire._numpy.random.generator import Generator
from tensorwire._session import recording
from tensorwire._session.connect import default_session
from tensorwire._session.device import Device
from tensorwire._session.session import Session
from tensorwire._session.sites import here
from tensorwire._session.templates import ID_BYTES
from tensorwire_api import dtypes, errors, limits
from tensorwire_api.graph.functions import require_traceable
from tensorwire_api.ops import creation, indexing, memory
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.schema.argtypes import Role
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.forms import Form, Rule
from tensorwire_api.schema.index import advanced_shape
from tensorwire_api.schema.signature import OpParameter
from tensorwire_api.schema.spec import Tensor, View
from tensorwire_api.wire import templates
from tensorwire_api.wire.functions import DRAW

_SETTINGS = (Role.SETTING, Role.TEXT)
_BASIC = (int, slice, type(None), type(...))
_INDEX, _DEVICE = Role.INDEX, Role.DEVICE
_starting = threading.RLock()


class _Plan(NamedTuple):
    template: bytes
    rule: Rule | None
    specs: list[Tensor]
    bases: list[int | None]
    """For each result that is a view, the place of the operand that it views."""
    written: int | None
    single: bool


class _Flat(NamedTuple):
    key: tuple[Any, ...]
    words: list[Any]
    operands: list[Any]
    sizes: list[Any]


class Recorder:
    """One trace, as it grows."""

    def __init__(self, uploads: dict[Any, Array] | None = None) -> None:
        """Traces that are given the same `uploads` share the NumPy arrays that they close over."""
        self.device: Device | None = None
        """That of the first array, which also decides the session."""
        self.body = self.region = Region(self)
        self.depth = self.nodes = 0
        self.inputs: list[Traced] = []
        """The arguments, and then a stand-in for each of `captured`."""
        self.captured: list[Array] = []
        self.written: set[int] = set()
        """The numbers of the buffers that some op writes."""
        self.on_host: set[int] = set()
        """Those of the arguments that are NumPy's arrays."""
        self.draws: dict[Generator, int] = {}
        """The generators whose seeds come with each call, in order, and how often each is used."""
        self.seeded: set[Generator] = set()
        """Those that were given a seed inside the function, and so are constants."""
        self.has_while_loop = False
        self.on_op: Callable[[Op, Sequence[OpParameter], Sequence[Any], int], None] | None = None
        """Told of each op, with its arguments and the size of its results."""
        self._next_number = itertools.count(1).__next__
        self._plans: dict[Any, _Plan] = {}
        self._stand_ins: dict[int, Traced] = {}  # by the `id` of a captured array
        self._uploads = {} if uploads is None else uploads

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Take this thread's ops. The operators' shortcuts would queue them, so they are off."""
        try:
            with _starting:
                recording.RECORDERS.append(self)
                Array._quick = False
            with recording.using(self), self.inside(self.body):
                yield
        finally:
            self.body.recorder = None  # a cycle, which would keep the captured arrays
            with _starting:
                recording.RECORDERS[:] = [x for x in recording.RECORDERS if x is not self]
                Array._quick = not recording.RECORDERS

    @contextlib.contextmanager
    def inside(self, region: Region) -> Iterator[None]:
        """Add ops to that region for a while."""
        before = self.region, region.is_open
        self.region, region.is_open = region, True
        try:
            yield
        finally:
            self.region, region.is_open = before

    @property
    def session(self) -> Session:
        """The session of the first array; until there is one, the default."""
        return self.device.session if self.device else default_session()

    def value(self, spec: Tensor) -> Traced:
        """A new buffer of the current region, which the caller defines."""
        return Traced(self.region, self._next_number(), spec)

    def input(self, spec: Tensor) -> Traced:
        """A new input."""
        self._join(spec.device)
        limits.FUNCTION_INPUTS.check(len(self.inputs) + 1)
        self.inputs.append(Traced(self.body, self._next_number(), spec))
        return self.inputs[-1]

    def traced(self, x: Array) -> Traced:
        """The value that an array is in this function. A real one is captured."""
        if type(x) is not Array:
            x = x._place(self.device.session if self.device else None)
        if isinstance(x, Traced):
            return x
        if id(x) not in self._stand_ins:
            self._stand_ins[id(x)] = like(x, self.input(x._spec))
            self.captured.append(x)
        return self._stand_ins[id(x)]

    def upload(self, host: NDArray[Any], dtype: dtypes.DType, device: Device) -> Any:
        """A new array at each call, with the values that `host` has now."""
        host = np.asarray(host, dtype, order="C")
        if not host.ndim:
            return call(Array, creation.full, ((), host.item()), {"dtype": dtype, "device": device})
        key = (
            dtype,
            host.shape,
            device,
            hashlib.sha256(host.reshape(-1).view("uint8").data).digest(),
        )
        if key not in self._uploads:
            self._join(device)
            with recording.using(None):
                self._uploads[key] = upload(Array, host, dtype, device)
        return call(Array, creation.copy, (self._uploads[key],))

    def draw(self, generator: Generator, op: Op, values: Sequence[Any]) -> Any:
        """Record a random op that takes its seed, and the start of its counter, from each call."""
        count = self.draws.setdefault(generator, 0)
        result = call(Array, op, (0, count, *values))
        self.draws[generator] = count + 1
        self.region.records.insert(-1, [DRAW, [*self.draws].index(generator)])
        return result

    def write(self, buffer: int) -> None:
        """Note that the function writes that buffer."""
        if buffer in self.on_host:
            raise recording.refusal(
                "the function writes into an argument that is a NumPy array, which the write could "
                "not reach; pass tw.asarray of it, or write into a copy"
            )
        self.written.add(buffer)

    def record(self, op: Op, parameters: Sequence[OpParameter], values: Sequence[Any]) -> Any:
        """What `dispatch.call` does in a thread that is tracing."""
        try:
            flat = _flatten(op, parameters, values)
        except arguments.UnusualError:
            pass
        else:
            return self._add(op, parameters, values, flat)
        if op in (indexing.getitem, indexing.setitem) and isinstance(values[0], Array):
            with errors_of(op.name):
                values = (values[0], _without_host_masks(values[0].shape, values[1]), *values[2:])
        has_numbers = any(
            type(x) is TracedNumber for each in values for x in numbers.items_of(each)
        )
        if has_numbers and isinstance(op, Elementwise):
            values = numbers.with_scalars_traced(parameters, values)
        plain = [self._with_traced(*pair) for pair in zip(parameters, values, strict=False)]
        try:
            flat = _flatten(op, parameters, plain)
        except arguments.UnusualError:
            return call_converted(Array, op, parameters, values)
        if has_numbers:
            return numbers.record(op, parameters, values)
        result = self._add(op, parameters, plain, flat)
        # `x += 1` must leave a real `x` as it is, and not put its stand-in in its place.
        return next((x for x, ours in zip(values, plain, strict=False) if ours is result), result)

    def _with_traced(self, parameter: OpParameter, value: Any) -> Any:
        """An argument whose arrays are all of the class `Traced` itself."""
        if parameter.role in _SETTINGS:
            return value
        several = parameter.type.sequence or (parameter.role is _INDEX and type(value) is tuple)
        if several and type(value) in (tuple, list):
            return type(value)(map(self._item, value))
        return self._item(value)

    def _item(self, x: Any) -> Any:
        if type(x) is slice and any(isinstance(n, Handle) for n in (x.start, x.stop, x.step)):
            raise recording.refusal(
                "a slice's bound is an array, so the result's shape would depend on the data; use "
                "Python ints, index with start + tw.arange(length), or mask with tw.where"
            )
        if type(x) is TracedNumber:
            return x.as_array()
        return self.traced(x) if isinstance(x, Array) else x

    def _add(
        self, op: Op, parameters: Sequence[OpParameter], values: Sequence[Any], flat: _Flat
    ) -> Any:
        key, words, operands, sizes = flat
        plan = self._plans.get(key)
        if plan is not None and (sized := plan.rule(*sizes)):  # type: ignore[misc]
            specs = [sized[0]]
        else:
            plan = self._plans.get((key, *sizes)) or self._plan(op, parameters, values, flat)
            specs = plan.specs
        if self.on_op is not None:
            self.on_op(op, parameters, values, sum(each.size for each in specs))
        self.nodes += 1
        limits.FUNCTION_NODES.check(self.nodes, "use fori_loop in place of a Python loop")
        region, words[0] = self.region, plan.template
        if plan.written is not None:
            self.write(operands[plan.written]._buffer)
            region.records.append(words)
            return operands[plan.written]
        results = []
        for spec, base in zip(specs, plan.bases, strict=True):
            words.append(number := self._next_number())
            buffer = 0 if base is None else operands[base]._buffer
            results.append(Traced(region, number, spec, buffer))
            if base is not None:
                results[-1]._share(operands[base])
        if results:  # `unstack` of an empty axis has none, and so is no node
            region.records.append(words)
        return results[0] if plan.single else tuple(results)

    def _plan(
        self, op: Op, parameters: Sequence[OpParameter], values: Sequence[Any], flat: _Flat
    ) -> _Plan:
        slots = itertools.count()
        given = zip(parameters, values, strict=False)
        named = {p.name: arguments.placeholders(p, value, slots) for p, value in given}
        try:
            for value in values:
                if isinstance(value, Device):
                    self._join(value)
            inferred, session = op.infer(named), self.session
            if inferred.outputs or op in (memory.release, memory.clear_error):
                require_traceable(inferred)
            names_one = inferred.target is not None or not inferred.device
            device = session._device(inferred.target) if names_one else inferred.device
            self._join(device)
            template = templates.encode(inferred, named)
            limits.TEMPLATE_BYTES.check(len(template) + ID_BYTES)
        except errors.TraceError as error:
            raise recording.refusal(error) from None
        except errors.Error as error:
            raise errors.in_op(error, op.name) from None
        rule = None
        if flat.key not in self._plans:
            rule = session._rules.rule(
                Form(inferred, named), device, len(flat.sizes), len(template)
            )
        plan = self._plans[flat.key if rule else (flat.key, *flat.sizes)] = _Plan(
            template,
            rule,
            [session._intern(result, device) for result in inferred.results],
            [each.base.slot if isinstance(each, View) else None for each in inferred.results],
            None if inferred.write is None else inferred.write.target.slot,
            inferred.single,
        )
        return plan

    def _join(self, device: Device) -> None:
        device.session._require_usable()
        self.device = self.device or device
        if device.session is not self.device.session:
            raise errors.DeviceMismatchError(
                "a function's arrays must be in one session, and these are in those with "
                "{first_address} and {second_address}",
                first_address=self.device.session.address,
                second_address=device.session.address,
            )


def _without_host_masks(shape: tuple[int, ...], index: Any) -> Any:
    """A NumPy mask is known while tracing, so it can be indices, whose result has a fixed shape."""

    def is_mask(item: Any) -> bool:
        return isinstance(item, np.ndarray) and item.dtype == bool and item.ndim > 0

    items = index if type(index) is tuple else (index,)
    others = (x for x in items if not is_mask(x))
    if not any(map(is_mask, items)) or not all(type(x) in _BASIC for x in others):
        return index
    masks = [Tensor(x.shape, x.dtype) if is_mask(x) else x for x in items]
    advanced_shape(shape, masks, [int(x.sum()) for x in items if is_mask(x)])  # a mask must fit
    return tuple(each for x in items for each in (x.nonzero() if is_mask(x) else (x,)))


def _flatten(op: Op, parameters: Sequence[OpParameter], values: Sequence[Any]) -> _Flat:
    """As the loop of `dispatch.call`, which is written in line there for speed."""
    key: list[Any] = [op] if parameters is op.signature.positional else [op, parameters]
    words: list[Any] = [None, here(4)]
    operands: list[Any] = []
    bounds: list[int] = []
    try:
        for parameter, value in zip(parameters, values, strict=False):
            role = parameter.role
            if type(value) is Traced and role is not _INDEX and role not in _SETTINGS:
                key.append(value._spec.kind)
                words.append(value._id)
                operands.append(value)
            elif role is _INDEX:
                arguments.flatten_index(Traced, value, key, words, operands, bounds)
            elif role in _SETTINGS and parameter.type.bounds:
                arguments.flatten_lengths(value, key, words, bounds)
            elif role in _SETTINGS or role is _DEVICE:
                key.append(value if isinstance(value, Device) else arguments.setting_key(value))
            else:
                arguments.flatten_operand(Traced, parameter, value, key, words, operands)
    except errors.Error as error:
        raise errors.in_op(error, op.name) from None
    sizes = [each._spec for each in operands if type(each) is Traced] + bounds
    return _Flat(tuple(key), words, operands, sizes)
