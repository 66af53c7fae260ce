"""Inputs for the compiler: random functions of edge calls, and then damaged copies of each."""

import contextlib
import copy
import itertools
import threading
from functools import partial

from support.fuzz import messages
from support.fuzz.batches import Id, Program, Stream
from support.fuzz.calls import INTS, arguments_of, calls, mapped
from support.fuzz.operands import Family, Operand
from support.fuzz.target import HANG_SECONDS, serialized
from tensorwire_api import dtypes, errors
from tensorwire_api.graph.functions import require_traceable
from tensorwire_api.ops import OPS
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.schema.forms import WORD_MAX, WORD_MIN
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.functions import BRANCH, ELSE, END, LOOP, TEST, call_template
from tensorwire_server.compiler.nests.builder import TRANSLATIONS

_ELEMENTWISE = sorted(op.name for op in TRANSLATIONS if isinstance(op, Elementwise))
_ELEMENTWISE = [name for name in _ELEMENTWISE if not name.startswith("special.")]
_OTHERS = sorted(op.name for op in TRANSLATIONS if not isinstance(op, Elementwise))
_INDEXING = ["getitem", "setitem", "view_at", "take", "take_along_axis"]
_VIEWS = ["getitem", "reshape", "permute_dims", "broadcast_to", "flip", "diagonal", "unstack"]
_VIEWS += ["sliding_window_view", "real", "imag"]
_EDGES = [*range(-9, 10), *(sign * n for n in INTS if n <= WORD_MAX for sign in (1, -1)), WORD_MIN]
_PATIENCE = 0.5  # seconds, for a damaged function with a loop, which may never end
_MOST_RESULTS = 8


class _Value(Operand):
    """One that the function has already. Its `fill` is its id, and its `layout` its spec."""

    def spec(self):
        return self.layout


class _Bound(int):
    """A word that is not an id."""


class _Operands(Family):
    """Draws the function's values as well as new inputs."""

    def __init__(self, rng):
        super().__init__(rng)
        self.inputs, self.values = [], []
        if rng.random() < 0.7:  # long enough for vectors, in dtypes that have generated code
            self.dtype = rng.choice([dtypes.float32, dtypes.float64, *dtypes.ALL])
            self.lengths = [rng.choice([1, 2, 3, 5, 9, 17, 40]) for _ in range(2)]
            self.shape = tuple(rng.choices(self.lengths, k=rng.choice([1, 2, 2, 3])))

    def operand(self, dtype=None):
        fitting = [x for x in self.inputs + self.values if dtype is None or x.spec().dtype == dtype]
        if fitting and self.rng.random() < 0.7:
            return self.rng.choice(self.rng.choice([fitting, fitting[-2:]]))
        found = super().operand(dtype)
        unusable = found.layout in ("uninitialized", "elsewhere") and self.rng.random() < 0.8
        return found._replace(layout="packed") if unusable else found


class _Function(Program):
    """A definition that keeps the protocol, and the program that makes its arguments."""

    def __init__(self, rng, edge_calls):
        super().__init__(rng, itertools.count(1))
        self._operands, self._edge_calls = _Operands(rng), edge_calls
        self.caller, self.arguments = Program(rng, itertools.count(1)), []
        self.inputs, self.words = [], []
        self._block(rng.randint(1, 5), 0)
        values = [x.fill for x in self._operands.values]
        self.outputs = values[-1:] + [x for x in values[:-1] if rng.random() < 0.2]

    def _block(self, count, depth):
        for _ in range(count):
            if depth < 3 and self._rng.random() < 0.12:
                self._region(depth + 1)
            else:
                self._op()

    def _region(self, depth):
        rng, values = self._rng, self._operands.values

        def inner():
            outer = len(values)
            self._block(rng.randint(0, 2), depth)
            del values[outer:]

        if rng.random() < 0.5:
            x = self._operands.operand()
            (predicate,) = self._add("any", {"x": x if x.spec().size < 2**16 else self._counter()})
            self.words += BRANCH, predicate
            inner()
            self.words.append(ELSE)
            inner()
        else:
            counter = self._counter()  # which the body's ops cannot see, so that the loop ends
            self.words.append(LOOP)
            (predicate,) = self._add("less", {"x1": counter, "x2": rng.choice([0, 1, 3, 9])})
            self.words += TEST, predicate
            self._keep(self._add("copy", {"x": counter}), [Tensor((), dtypes.int64)])
            inner()
            values.pop()
            self._add("add", {"x1": counter, "x2": 1, "out": counter}, 0)
        self.words.append(END)

    def _counter(self):
        return self._add("zeros", {"shape": (), "dtype": "int64"})[0]

    def _op(self):
        rng = self._rng
        name = rng.choice(rng.choice([_ELEMENTWISE, _OTHERS, _OTHERS, _INDEXING, _VIEWS]))
        for _ in range(20):
            arguments = arguments_of(self._operands, OPS[name])
            if rng.random() < 0.01:
                name, arguments, _ = next(self._edge_calls)
            with contextlib.suppress(errors.Error):
                call = OPS[name].infer(mapped(lambda x: x.spec(), arguments))
                require_traceable(call)
                small = all(x.size < 2**16 for x in call.outputs) or rng.random() < 0.1
                if small and len(call.results) <= _MOST_RESULTS:
                    self._keep(self._add(name, arguments, len(call.results)), call.results)
                    return

    def _keep(self, ids, specs):
        for id_, x in zip(ids, specs, strict=True):
            spec = Tensor(x.shape, x.dtype, readonly=x.readonly)
            self._operands.values.append(_Value(dtypes.name(x.dtype), x.shape, id_, spec))

    def _add(self, name, arguments, results=1):
        template, site, *holes = self.define(name, mapped(self._id, arguments), results)
        new = [Id(next(self._ids)) for _ in range(results)]
        self.words += template, site, *(x if type(x) is Id else _Bound(x) for x in holes)
        self.words += map(int, new)  # plain, since to damage one is only ever to define it twice
        return new

    def _id(self, operand):
        """A new input is often the same tensor as an earlier one, so that arguments overlap."""
        if type(operand) is _Value:
            return operand.fill
        shape, view = operand.steps()
        spec, id_ = Tensor(tuple(shape), operand.spec().dtype), Id(next(self._ids))
        if view is not None:
            (spec,) = OPS[view[0]].infer({"x": spec, **view[1]}).results
        layout = {"dtype": operand.dtype, "shape": spec.shape, "strides": spec.strides}
        layout |= {"readonly": spec.readonly, "device": operand.contents().get("device", "")}
        same = [n for n, each in enumerate(self.inputs) if each["layout"] == layout]
        self.inputs.append({"id": id_, "layout": layout})
        again = same and self._rng.random() < 0.5
        self.arguments.append(self.arguments[same[0]] if again else self.caller.tensor(operand))
        self._operands.inputs.append(_Value(operand.dtype, spec.shape, id_, spec))
        return id_

    def damage(self):
        """Change a bound, an operand, the order of records, an input's layout, or an argument."""
        rng, words, inputs = self._rng, self.words, self.inputs
        kind = rng.choice([_Bound] * 6 + [Id] * 5 + ["words", "layout", "argument", "output"])
        ids = [word for word in words if type(word) is Id] or [1]
        if places := [n for n, word in enumerate(words) if type(word) is kind]:
            at = rng.choice(places)
            near = [min(max(words[at] + step, WORD_MIN), WORD_MAX) for step in (-1, 1, 2)]
            earlier = [x for x in words[:at] if type(x) is Id] + [each["id"] for each in inputs]
            words[at] = rng.choice(rng.choice([near, _EDGES]) if kind is _Bound else earlier or ids)
        elif kind == "layout" and inputs:
            layout, field = rng.choice(inputs)["layout"], rng.choice(["shape", "strides"])
            layout[field] = [
                rng.choice([n, n, -n, n + 1, 2 * n, 0]) % WORD_MAX for n in layout[field]
            ]
        elif kind == "argument" and inputs:
            self.arguments[rng.randrange(len(inputs))] = rng.choice(self.caller.live)
        elif kind == "words":
            at, structure = rng.randint(0, len(words)), [LOOP, TEST, BRANCH, ELSE, END]
            words[at : at + rng.randint(0, 4)] = rng.choices(words + structure, k=rng.randint(0, 2))
        else:
            self.outputs = [*self.outputs[1:], rng.choice(ids)]

    def damaged(self):
        other = copy.copy(self)
        other.words, other.arguments = [*self.words], [*self.arguments]
        other.inputs = copy.deepcopy(self.inputs)
        for _ in range(self._rng.choice([1, 1, 2])):
            other.damage()
        return other

    def part(self):
        fields = {"inputs": self.inputs, "code": self.words, "outputs": self.outputs}
        return pb.FunctionPart(templates=self.batch.templates, last=True, **fields)

    def call(self, part):
        """A batch that defines a function and calls it."""
        batch, counts = (
            copy.deepcopy(self.caller.batch),
            (len(self.arguments), 0, len(self.outputs)),
        )
        part.id = max(self.caller.live, default=0) + 1
        results = range(part.id + 1, part.id + 1 + len(self.outputs))
        batch.functions.append(part)
        batch.templates.add(id=len(batch.templates) + 1).MergeFromString(call_template(*counts))
        batch.code.extend([len(batch.templates), 0, part.id, *self.arguments, *results])
        batch.synchronize.SetInParent()
        return batch


def _send(target, batch, patience):
    """Each input has a session of its own. Closing that is what ends a loop that goes on."""
    with contextlib.closing(Stream(target)) as stream:
        impatient = threading.Timer(patience, stream.close)
        impatient.start()
        try:
            stream.send(serialized(stream.request(batch)))
        finally:
            impatient.cancel()
            impatient.join()


def functions(target, rng):
    """Each function as it is, and then a few damaged copies, which share most of its kernels."""
    edge_calls = calls(rng)
    while True:
        good = _Function(rng, edge_calls)
        for number in range(5):
            garbled = number and rng.random() < 0.3
            function = good.damaged() if number and not garbled else good
            part = function.part()
            if garbled:
                messages.mutate(
                    rng, part if rng.random() < 0.3 else rng.choice([part, *part.templates])
                )
            batch = function.call(part)
            patience = _PATIENCE if number and LOOP in part.code else 2 * HANG_SECONDS
            yield f"the batch {serialized(batch)!r}", partial(_send, target, batch, patience)
