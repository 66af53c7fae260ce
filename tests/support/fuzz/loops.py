"""Inputs for traces: batches that repeat a body of records, and go wrong in a later round."""

import contextlib
import itertools
from functools import partial

from support.fuzz import messages
from support.fuzz.batches import Id, Program, Stream
from support.fuzz.calls import INTS, calls
from support.fuzz.operands import Family
from support.fuzz.target import serialized
from tensorwire_api.schema.forms import WORD_MAX, WORD_MIN
from tensorwire_api.v1 import session_pb2 as pb

_GOOD_ROUNDS = 10  # enough for a trace to be replayed, on a server with the prelude HASTY
_EDGES = [*range(-9, 10), *(sign * n for n in INTS if n <= WORD_MAX for sign in (1, -1)), WORD_MIN]


class _Moving(int):
    """An int that changes from round to round."""


class _Loop:
    """A body of records. Its ids are variables, which each round binds to new tensors."""

    def __init__(self, rng, edge_calls):
        self._rng, self._ids, self._body, self._bound = rng, itertools.count(1), [], {}
        self.program = program = Program(rng, self._ids)
        family, n = Family(rng), rng.choice([5, 5, 6, 9, 40])
        square = family.operand()._replace(shape=(n, n), layout="packed")
        if rng.random() < 0.7:
            square = square._replace(dtype=rng.choice(["float32", "float64", "int64"]))
        layouts = ["packed", rng.choice(["packed", "strided", "transposed"])]
        x, y = (Id(program.tensor(square._replace(layout=each))) for each in layouts)
        for other in family.operand(), *(square._replace(shape=(k, n)) for k in (0, 2, n + 1)):
            program.tensor(other)  # for a later round to use by mistake
        total = Id(program.run("sum", {"x": x})[0])
        for _ in range(rng.randint(1, 2)):
            self._statement(x, y, total)
        if rng.random() < 0.3:
            op, arguments, results = next(edge_calls)
            self._add(op, min(results, 3), **arguments)

    def _add(self, op, results=1, into=None, /, **arguments):
        new = [into or Id(next(self._ids)) for _ in range(results)]
        self._body.append((self.program.define(op, arguments, results), new))
        return new[0] if new else None

    def _statement(self, x, y, total):
        """Something like `y[i:j] = f(x[i:j]); total = total + sum(...)`."""
        rng, add, i, j = self._rng, self._add, _Moving(1), _Moving(3)
        items = [i, i, slice(i, j), slice(i), slice(i, None), slice(None, None, i), slice(j, 0, -1)]
        index = tuple(rng.choices([*items, slice(None), None], k=rng.randint(1, 2)))
        part = value = add("getitem", x=x, index=index)
        for op in rng.choices(["add", "multiply", "maximum"], k=rng.randint(1, 3)):
            value = add(op, x1=value, x2=rng.choice([part, value, i, 0.5]))
        add("setitem", 0, x=rng.choice([x, y, y]), index=index, value=value)
        shaped = [
            partial(add, "reshape", x=value, shape=(1, -1)),
            partial(add, "broadcast_to", x=total, shape=(i, j)),
            partial(add, "full", shape=(j, 2), fill_value=i),
            partial(add, "add", 0, x1=part, x2=1, out=part),
        ]
        add("add", 1, total, x1=total, x2=add("sum", x=rng.choice(shaped)() or value))

    def round(self, number, kept):
        """The words of one round, in which some are `Id` or `_Moving`."""
        bound, words = self._bound, []
        for (template, site, *holes), results in self._body:
            words += template, site
            for word in holes:
                if type(word) is Id:
                    word = bound.get(word, word)
                words.append(_Moving(word + number % 3) if type(word) is _Moving else word)
            old = [-bound[each] for each in results if each in bound]
            bound.update({each: Id(next(self._ids)) for each in results})
            words += [*map(bound.get, results), *old]
        # A variable that the program made before the loop carries a value to the next round.
        local = [each for each in bound if each not in self.program.live]
        return words + [-bound.pop(each) for each in local[kept:]]

    def damage(self, words):
        """Change a bound, or a tensor, or any word."""
        rng, at = self._rng, self._rng.randrange(len(words))
        kind = rng.choice([_Moving] * 6 + [Id] * 3 + [None])
        if places := [n for n, word in enumerate(words) if type(word) is kind]:
            others = _EDGES if kind is _Moving else self.program.live
            # Not where an id first stands, since that is mostly a result, which must be new.
            places = [n for n in places if kind is _Moving or words[n] in words[:n]] or places
            old, new, everywhere = words[at := rng.choice(places)], rng.choice(others), rng.random()
            for n in places:
                if n == at or (everywhere < 0.4 and words[n] == old):
                    words[n] = new
        else:
            words[at : at + 1] = rng.choices([*words, *_EDGES], k=rng.choice([0, 1, 1, 2]))

    def request(self):
        rng = self._rng
        read = {"read": {"id": rng.choice([*self._bound.values(), *self.program.live[:2]])}}
        return pb.Batch(**rng.choice([read, {"synchronize": {}}, {"outcome": {}}]))


def loops(target, rng):
    """A few batches of each loop. Only the first defines templates, so traces outlast it."""
    edge_calls = calls(rng)
    while True:
        with contextlib.closing(Stream(target)) as stream:
            loop, kept = _Loop(rng, edge_calls), rng.choice([0, 0, 2, 99])
            batch, history = loop.program.batch, []
            for good in _GOOD_ROUNDS, 1, 0:
                for number in range(good + rng.randint(3, 8)):
                    words = loop.round(number, kept)
                    if number >= good and rng.random() < 0.3:
                        loop.damage(words)
                    batch.code.extend(words)
                batch.MergeFrom(loop.request())
                message, batch = stream.request(batch), pb.Batch()
                sent = messages.damaged(rng, message) if rng.random() < 0.1 else serialized(message)
                history.append(sent)
                yield f"a loop of the batches {history}", partial(stream.send, sent)
                if stream.ended:
                    break
