"""Inputs for a session's stream: good programs of edge calls, then damaged."""

import contextlib
import itertools
import queue
import threading
from functools import partial

from support.fuzz import messages
from support.fuzz.calls import calls
from support.fuzz.operands import Operand
from support.fuzz.target import HANG_SECONDS, serialized
from support.raw import TENSOR, integer, template
from tensorwire_api import errors
from tensorwire_api.ops import OPS
from tensorwire_api.schema.argtypes import Role
from tensorwire_api.schema.forms import WORD_MAX, WORD_MIN
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import status
from tensorwire_api.wire.templates import CONSTANT, float_to_word

_MOST_RESULTS = 300


class Stream:
    """A session that takes any bytes."""

    def __init__(self, target):
        self._server, self._outgoing = target.server, queue.SimpleQueue()
        self._call = target.open("Session", iter(self._outgoing.get, None), timeout=None)
        self.applied = 0
        self.id = self._exchange(pb.SessionRequest(open=pb.Open(protocol_version=1))).opened.session

    def _exchange(self, message):
        self._outgoing.put(serialized(message))
        hung = threading.Timer(HANG_SECONDS, self._call.cancel)
        hung.start()
        try:
            return pb.SessionResponse.FromString(next(self._call))
        finally:
            hung.cancel()

    def request(self, batch):
        batch.sequence, batch.acknowledged = self.applied + 1, self.applied
        return pb.SessionRequest(batch=batch)

    def send(self, message):
        reply = self._exchange(message).reply
        self.applied = max(self.applied, reply.sequence)
        if reply.HasField("error"):
            raise status.from_status(reply.error)

    @property
    def ended(self):
        return self._call.done()

    def close(self):
        self._outgoing.put(None)
        with contextlib.suppress(errors.SessionLostError):
            self._server.call("CloseSession", session=self.id)


class Program:
    """Builds one batch that keeps the protocol."""

    def __init__(self, rng, ids):
        self.batch = pb.Batch(forget_templates=True)
        self.live = []
        self._rng, self._ids = rng, ids

    def run(self, op, arguments, results=1):
        words = self.define(op, arguments, results)
        new = list(itertools.islice(self._ids, results))
        self.batch.code.extend([*words, *new])
        self.live += new
        return new

    def define(self, op, arguments, results):
        """Add a call's template and operands, and give its record up to the results."""
        words, terms = [], {}
        for name, value in arguments.items():
            terms[name] = self._term(value, OPS[op].signature.parameters[name], words)
        id_ = len(self.batch.templates) + 1
        self.batch.templates.append(template(id_, op, results))
        self.batch.templates[-1].arguments.extend(
            pb.Argument(name=name, value=term) for name, term in terms.items()
        )
        return [id_, 0, *words]

    def tensor(self, operand):
        contents, view = operand.contents(), operand.steps()[1]
        if "data" not in contents:
            return self.run("uninitialized", contents)[0]
        self.live.append(id_ := next(self._ids))
        self.batch.constants.add(**contents)
        self.batch.code.extend([CONSTANT, 0, id_])
        return id_ if view is None else self.run(view[0], {"x": Id(id_), **view[1]})[0]

    def _term(self, value, parameter, words):
        def terms(items):
            return pb.Terms(items=[self._term(item, parameter, words) for item in items])

        # Now and then a hole stands where the SDK would write a value, or the reverse.
        bounds = parameter.type.bounds
        inline = (bounds or parameter.role is Role.OPERAND) != (self._rng.random() < 0.05)
        match value:
            case Operand() | Id():
                if isinstance(value, Operand):
                    reused = self.live and self._rng.random() < 0.15
                    value = self._rng.choice(self.live) if reused else self.tensor(value)
                words.append(Id(value))
                return TENSOR
            case bool() if inline and not bounds:
                words.append(int(value))
                return pb.Term(hole=pb.HOLE_BOOL)
            case bool():
                return pb.Term(boolean=value)
            case int() if inline and WORD_MIN <= value <= WORD_MAX:
                words.append(value)
                return pb.Term(hole=pb.HOLE_BOUND if bounds else pb.HOLE_INT)
            case int():
                return integer(value)
            case float() if inline:
                words.append(float_to_word(value))
                return pb.Term(hole=pb.HOLE_FLOAT)
            case float():
                return pb.Term(real=value)
            case complex() if inline:
                words += map(float_to_word, (value.real, value.imag))
                return pb.Term(hole=pb.HOLE_COMPLEX)
            case complex():
                return pb.Term(complex={"items": [{"real": value.real}, {"real": value.imag}]})
            case str():
                return pb.Term(text=value)
            case slice():
                return pb.Term(slice=terms([value.start, value.stop, value.step]))
            case tuple() | list():
                return pb.Term(sequence=terms(value))
        return pb.Term() if value is None else pb.Term(ellipsis=True)

    def end(self, frees=0.9):
        """Add a request about one tensor, and free most of the others."""
        rng, name = self._rng, self._rng.choice(messages.NAMES)
        kept = rng.choice(self.live[-2:] or [1])
        self.batch.code.extend(-id_ for id_ in self.live if id_ != kept and rng.random() < frees)
        requests = [
            {"read": {"id": kept}},
            {"read": {"id": kept}},
            {"read": {"id": kept, "snapshot": next(self._ids)}},
            {"synchronize": {"ids": [kept] * rng.randrange(2)}},
            {"outcome": {"ids": [kept]}},
            {"publish": {"name": name, "id": kept, "replace": rng.random() < 0.8}},
            {"lookup": {"name": name, "id": next(self._ids)}},
        ]
        self.batch.MergeFrom(pb.Batch(**rng.choice(requests)))
        return self.batch


class Id(int):
    """A tensor that the program has made already."""


def batches(target, rng):
    """Batches, on a session that is replaced when one ends it, and otherwise now and then."""
    edge_calls = calls(rng)
    while True:
        with contextlib.closing(Stream(target)) as stream:
            ids = itertools.count(1)
            while not stream.ended and rng.random() < 0.95:
                program, made = Program(rng, ids), []
                if rng.random() < 0.1:
                    message = stream.request(messages.fill(rng, pb.Batch(), 5))
                else:
                    made = list(itertools.islice(edge_calls, rng.randint(1, 2)))
                    for op, arguments, results in made * rng.choice([1, 1, 2]):
                        program.run(op, arguments, min(results, _MOST_RESULTS))
                    message = stream.request(program.end())
                sent = messages.damaged(rng, message) if rng.random() < 0.7 else serialized(message)
                yield f"a batch after {made}: {sent!r}", partial(stream.send, sent)
        opening = messages.damaged(rng, pb.SessionRequest(open=pb.Open(protocol_version=1)))
        if rng.random() < 0.1:
            yield f"a stream that starts with {opening!r}", partial(_open, target, opening)


def _open(target, message):
    (reply,) = target.send("Session", message)
    target.server.call("CloseSession", session=pb.SessionResponse.FromString(reply).opened.session)
