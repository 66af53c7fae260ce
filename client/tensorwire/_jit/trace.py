"""One trace of a function: making it, and calling it with one record."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.dispatch import to_host
from tensorwire._core.handle import Handle, upload
from tensorwire._core.scalars import as_array, is_scalar, like
from tensorwire._jit import trees
from tensorwire._jit.parts import parts_of
from tensorwire._jit.recorder import Recorder
from tensorwire._jit.traced import Traced
from tensorwire._numpy.random.generator import Generator
from tensorwire._session.connect import default_session
from tensorwire._session.exits import after_named_write
from tensorwire._session.queue import Part
from tensorwire._session.recording import refusal
from tensorwire._session.sites import here
from tensorwire_api import dtypes, errors, limits
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.wire.functions import call_template


class _Place(int):
    """In a trace's results, stands for one of a call's inputs, outputs and generators, in order."""


class Trace:
    """A function that the server keeps for as long as this object lives.

    A call's *passed* values are the arrays and generators among its arguments, in order.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        values: Sequence[Any],
        named: Mapping[str, Any],
        uploads: dict[Any, Array] | None = None,
    ) -> None:
        recorder = Recorder(uploads)
        given = [leaf for _, leaf in trees.leaves((tuple(values), dict(named)))]
        arrays = [each for each in given if isinstance(each, Array | np.ndarray)]
        self._device = next((x.device for x in arrays if isinstance(x, Array)), None)
        if arrays and self._device is None:
            self._device = default_session()._default_device
        self._generators: list[Generator] = []  # stand-ins for the arguments, then the others
        with recorder.recording():
            stand_ins = [self._stand_in(recorder, each) for each in given]
            arguments, keywords = trees.refilled((tuple(values), dict(named)), stand_ins)
            self._passed_generators = len(self._generators)
            self._all_plain = not (recorder.on_host or self._generators)
            returned = _run(function, arguments, keywords)
            outputs = self._take_results(recorder, returned)
        self._generators += [each for each in recorder.draws if each not in self._generators]
        self._draws = [(self._generators.index(x), count) for x, count in recorder.draws.items()]
        self._captured = recorder.captured
        self._written = [n for n, x in enumerate(recorder.inputs) if x._number in recorder.written]
        self._define(recorder, outputs)

    def _stand_in(self, recorder: Recorder, value: Any) -> Any:
        if isinstance(value, Array):
            return like(value, recorder.input(value._place(None)._spec))
        if isinstance(value, np.ndarray) and self._device is not None:
            spec = Tensor(value.shape, dtypes.as_dtype(value.dtype))
            x = recorder.input(self._device.session._intern(spec, self._device))
            recorder.on_host.add(x._number)
            return as_array(x)
        if isinstance(value, np.random.Generator | np.random.RandomState):
            raise refusal(
                "an argument is one of NumPy's generators, which would draw only while tracing; "
                "make it with tw.random.default_rng"
            )
        if isinstance(value, Generator):
            self._generators.append(Generator(device=value._device))
            return self._generators[-1]
        return value

    def _take_results(self, recorder: Recorder, returned: Any) -> list[int]:
        """Note how to make the results of a call, and give the numbers of the outputs."""
        places = {x._number: place for place, x in enumerate(recorder.inputs)}
        sharers = places.copy()  # by a buffer's number, the first place that has its memory
        self._outputs: list[tuple[Tensor, int | None, bool]] = []
        """Each one's spec, the place of what it views, and whether it is 0-d but no scalar."""
        for _, x in trees.leaves(returned):
            if not isinstance(x, Traced) and _holds_traced(x):
                raise refusal(
                    f"the function returns arrays inside a {type(x).__name__}; return them in a "
                    "tuple, a named tuple, a list or a dict"
                )
            if isinstance(x, Traced) and x._id not in places:
                self._outputs.append(
                    (x._spec, sharers.get(x._buffer), not (x.ndim or is_scalar(x)))
                )
                sharers.setdefault(x._buffer, len(places))
                places[x._id] = len(places)
        limits.FUNCTION_OUTPUTS.check(len(self._outputs))

        def place_of(leaf: Any) -> Any:
            if isinstance(leaf, Generator) and leaf in self._generators:
                return _Place(len(places) + self._generators.index(leaf))
            return _Place(places[leaf._id]) if isinstance(leaf, Traced) else _constant(leaf)

        self._results = trees.mapped(place_of, returned)
        return [*places][len(recorder.inputs) :]

    def _define(self, recorder: Recorder, outputs: list[int]) -> None:
        self.session = session = recorder.session
        session._require_usable()
        if not session._has_functions:
            raise errors.PreconditionError(
                "the server is too old for jit and its loops; upgrade the server"
            )
        counts = len(recorder.inputs), len(self._draws), len(outputs)
        limits.FUNCTION_INPUTS.check(counts[0] + counts[1])
        queue, self._id = session._queue, session._next_id()
        messages = parts_of(recorder, self._id, self._written, outputs)
        parts = [Part(each, each.ByteSize()) for each in messages]
        queue.bytes_in += sum(each.size for each in parts)
        queue.records.extend(parts)
        # Like a tensor's id, the function's is freed when the last reference to its handle goes.
        spec = session._intern(Tensor((), dtypes.bool_), session._default_device)
        self._handle = Handle(self._id, spec)
        self._template = queue.template(call_template(*counts), 3 + sum(counts) + counts[1])

    def call(self, passed: list[Any]) -> Any:
        """Queue a call, and give its results. This is the hot path of a jitted function."""
        session, generators = self.session, self._generators
        if session._link.failure is not None or session._forked:
            session._require_usable()
        if not self._all_plain:
            passed, generators = self._sorted(passed)
        arrays = passed + self._captured
        record = [self._template, here(3), self._id]
        for x in arrays:
            record.append(x._id)
        for place, count in self._draws:
            record += generators[place]._seed, generators[place]._count(count)
        writes_names = False
        for place in self._written:
            if cell := arrays[place]._named:
                del cell[1:]  # `iteration.drop_note`
                writes_names |= cell[0]
        first = len(record)
        for _ in self._outputs:
            record.append(session._next_id())
        queue = session._queue
        queue.ops += 1
        if session._eager:
            outcome = session._send(record, outcome={})
        else:
            queue.records.extend(record)
        for spec, sharer, stays_array in self._outputs:
            arrays.append(result := Array(record[first], spec))
            first += 1
            if sharer is not None:
                result._share(arrays[sharer])
            elif stays_array:
                as_array(result)
        if session._eager:
            session._wait(outcome)
        elif writes_names:
            after_named_write(session)
        if queue.ops >= queue.due:
            session._link.nudge(session._timeout)
        if (results := self._results) is None:
            return None
        if type(results) is _Place and results < len(arrays):
            return arrays[results]
        arrays += generators
        return trees.mapped(lambda x: arrays[x] if type(x) is _Place else _constant(x), results)

    def variant(self, seeds: dict[Generator, int]) -> dict[str, Any]:
        """The fields of a `Variant`. Each generator gets a stream of its own, noted in `seeds`."""
        generators = [self._generators[place] for place, _ in self._draws]
        for each in generators:
            if each not in seeds:
                seeds[each] = Generator([each._seed, each._count()])._seed
        for x in self._captured:
            x._name_cell()[:] = [True]  # so that later writes to it arrive before an exit
        closed_over = [each._id for each in self._captured]
        return {
            "function": self._id,
            "closed_over": closed_over,
            "seeds": [*map(seeds.get, generators)],
        }

    def call_with_fixed_draws(self, arrays: list[Array]) -> Any:
        """A call in which each generator starts afresh, and the program's own are left alone."""
        own, self._generators = self._generators, [Generator(x._seed) for x in self._generators]
        try:
            return self.call(arrays)
        finally:
            self._generators = own

    @property
    def draws(self) -> bool:
        """Whether a call gives new random values."""
        return bool(self._draws)

    def explain(self, passed: list[Any]) -> str:
        """The server's description of such a call."""
        arrays = self._sorted(passed)[0] + self._captured
        request = {"function": self._id, "inputs": [x._id for x in arrays]}
        return self.session._ask(explain=request).text

    def _sorted(self, passed: list[Any]) -> tuple[list[Array], list[Generator]]:
        """The arrays, all on the server, and every generator that the call draws from."""
        arrays, generators = [], []
        for each in passed:
            if isinstance(each, Generator):
                generators.append(each)
            elif isinstance(each, np.ndarray) and self._device is not None:
                arrays.append(
                    upload(Array, to_host(each), dtypes.as_dtype(each.dtype), self._device)
                )
            else:
                arrays.append(each)
        return arrays, generators + self._generators[self._passed_generators :]


def _holds_traced(leaf: Any) -> bool:
    """Whether an object's attributes have traced arrays, which could not be used afterwards."""
    names = [x.name for x in dataclasses.fields(leaf)] if _is_record(leaf) else ()
    values = [getattr(leaf, name, None) for name in names] or [
        *getattr(leaf, "__dict__", {}).values()
    ]
    return any(isinstance(each, Traced) for each in values)


def _is_record(leaf: Any) -> bool:
    return dataclasses.is_dataclass(leaf) and not isinstance(leaf, type)


def _constant(leaf: Any) -> Any:
    """A result that is not traced. Of a NumPy array, each caller gets a copy of its own."""
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


def _run(function: Callable[..., Any], values: Sequence[Any], named: Mapping[str, Any]) -> Any:
    try:
        return function(*values, **named)
    except ValueError as error:
        # For `host[0] = traced`, NumPy hides our error behind one that misleads.
        if isinstance(error.__cause__, errors.TraceError) and type(error) is ValueError:
            raise error.__cause__ from None
        raise
