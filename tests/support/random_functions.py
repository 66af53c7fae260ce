"""Random programs for `jit`, as text that `jit_programs` runs. A seed always gives the same one.

A program grows a line at a time. Each new line is kept only if the whole program still runs in
`exact_numpy`, on the data of every call, so the choices here need only be right most of the time.
"""

import math
import random

import numpy as np

from support.exact_numpy import AmbiguousError
from support.jit_programs import Program, in_numpy
from tensorwire_api import dtypes
from tensorwire_api.ops import OPS
from tensorwire_api.ops.elementwise import Elementwise

SHORT = [1, 2, 3, 3, 4, 5, 6, 8, 9, 12, 16, 17, 24, 35]
LONG = [3, 136, 192, 259]
_CALLS = 2
_ELEMENTWISE = [name for name, op in OPS.items() if isinstance(op, Elementwise) and "." not in name]
_ROUNDED = [
    "exp",
    "log",
    "tanh",
    "sin",
    "cos",
]  # generated code has its own, with other last digits
_ELEMENTWISE = [name for name in _ELEMENTWISE if name not in _ROUNDED]
_COMMON = ["add", "add", "subtract", "multiply", "multiply", "maximum", "less", "negative"]
_OF_INTEGERS = ["floor_divide", "remainder", "bitwise_left_shift", "bitwise_right_shift", "pow"]
_NUMBERS = ["0", "1", "2", "2", "3", "-1", "-7", "64", "0.5", "-1.25", "0.1", "-0.0", "True"]
_NUMBERS += ["xp.inf", "xp.nan", "2j"]
_REFUSALS = AmbiguousError, ValueError, TypeError, IndexError, OverflowError, ZeroDivisionError


def _contents(rng, shape, dtype, fill):
    """Multiples of a quarter; or such with edge values among them; or values that round."""
    if dtype.kind == "c":
        halves = _contents(rng, (*shape, 2), dtypes.real_part(dtype), fill)
        return halves.view(dtype)[..., 0]
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = rng.integers(max(low, -9), 10, shape, dtype)
        edges = np.array([low, high, low + 1, 0, max(low, -1), 8 * dtype.itemsize, 100], dtype)
        rough = rng.integers(low, high, shape, dtype)
    else:
        values, rough = rng.integers(-16, 17, shape) / 4, rng.normal(size=shape) * 3
        edges = [np.nan, np.inf, -np.inf, 0.0, -0.0]
        edges += [1e30, -3e9, 1e-40, 1e308, 5e-324] * (fill == "rough")
    values = rough if fill == "rough" else values
    share = {"small": 0, "few edges": 2 / max(values.size, 20)}.get(fill, 0.2)
    with np.errstate(all="ignore"):
        return np.where(rng.random(shape) < share, rng.choice(edges, shape), values).astype(dtype)


def random_program(seed, lengths=SHORT, lines=10):
    """A program whose axes mostly have two of these lengths."""
    return _Writer(seed, lengths).program(lines)


class _Writer:
    def __init__(self, seed, lengths):
        self.rng = rng = random.Random(seed)
        self.pick, self.lengths = rng.choice, rng.choices(lengths, k=2)
        self.most = 6 * (max(self.lengths) + 2) ** 2  # elements of a value
        self.dtypes = [*rng.sample(dtypes.ALL, 2), dtypes.float32, dtypes.float64, dtypes.int64]
        self.dtypes += [self.pick(self.dtypes)] * 5
        self.values = {}  # an example of each variable that is in scope
        self.counters, self.earlier, self.names = [], [], 0
        self.lines, self.at, self.depth = [], 0, 0
        self.focus, self.wanted = None, set()
        self.data = [{} for _ in range(_CALLS)]
        self.kinds = {self.elementwise: 6, self.reduction: 4, self.product: 2, self.gather: 2}
        self.kinds |= {self.rearranged: 4, self.created: 1, self.library: 1, self.repeated: 2}
        self.kinds |= {self.view: 3, self.write: 6, self.control: 1.5}
        self.kinds |= {self.chain: 3, self.hazard: 3}
        # Each program has its favourites, so that some are long runs of one or two kinds.
        self.kinds = {x: n * self.pick([0.05, 1, 1, 3]) for x, n in self.kinds.items()}

    def program(self, count):
        arguments = ", ".join(x for n in range(3) for x in self.base(f"b{n}"))
        names = ", ".join(f"a{n}" for n in range(arguments.count("b")))
        self.lines = ["def arguments(call):", f"    return [{arguments}]", f"def f({names}):"]
        self.at, self.depth = len(self.lines), 1
        self.lines.append("    return [], [], []")
        self.add("pass", names.split(", "))
        given = set(self.values)
        self.block(count)
        made, share = [x for x in self.values if x not in given], self.pick([0.1, 0.3])
        results = [
            [x for x in made if x in {*made[-2:], *self.wanted} or self.chance(share)],
            [],
            [],
        ]
        for kind, rounded in self.rng.choices([(1, self.power), (2, self.statistic)], k=3):
            name = self.name()
            if self.attempt(
                lambda name=name, rounded=rounded: self.add(f"{name} = {rounded()}", [name])
            ):
                results[kind].append(self.pick([name, f"-{name}", f"xp.flip({name}).T * 2"]))
                del self.values[name]  # nothing may magnify its error
        self.lines[-1] = "    return " + ", ".join(f"[{', '.join(each)}]" for each in results)
        return Program("\n".join(self.lines), self.data)

    def base(self, name):
        """Make a base, and give the arguments that view it. Their overlap varies with the call."""
        rng, (n, m) = self.rng, self.lengths
        shape = self.pick([(n, m), (n, m), (m, n), (n, n), (n,), (m,), (n, m, 3), (2, n, m)])
        rows, dtype = shape[0], self.pick(self.dtypes)
        fill = self.pick(["small", "small", "small", "few edges", "edges", "rough"])
        for contents in self.data:
            numbers = np.random.default_rng(rng.getrandbits(32))
            contents[name] = _contents(numbers, (rows + 2, *shape[1:]), dtype, fill)
        if self.chance(0.3):
            self.values[name] = contents[name]  # closed over
        views = ["", "[1:-1]", "[2:]", f"[call : call + {rows}]", "[-2:0:-1]", "[:-2].T", "[::2]"]
        views += ["[call, ...]", "[..., call - 1]"]
        return [name + view for view in rng.choices(views, k=self.pick([1, 1, 2]))]

    # Growing the text

    def chance(self, share):
        return self.rng.random() < share

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def add(self, line, names=()):
        """Insert a line that defines these variables. Raises if the program then does not run."""
        seen, indent = {}, "    " * self.depth
        note = f"{indent}note({', '.join(f'{name}={name}' for name in names)})"
        lines = [*self.lines[: self.at], indent + line, note, *self.lines[self.at :]]
        in_numpy(Program("\n".join(lines), self.data), note=seen.update)
        if any(x.size > self.most or x.ndim > 4 for x in seen.values()):
            raise ValueError
        if line != "pass":
            self.lines.insert(self.at, indent + line)
            self.at += 1
        self.values.update(seen)

    def change(self, at, line):
        lines = [*self.lines[:at], line, *self.lines[at + 1 :]]
        in_numpy(Program("\n".join(lines), self.data))
        self.lines = lines

    @staticmethod
    def attempt(action):
        for _ in range(5):
            try:
                action()
            except _REFUSALS:
                continue
            return True
        return False

    def block(self, count):
        for kind in self.rng.choices([*self.kinds], self.kinds.values(), k=count):
            self.step(kind)

    def step(self, kind, focus=None):
        """Add something of a kind, which mostly uses `focus`. Gives the latest variable."""
        before, self.focus = self.focus, focus or self.focus
        if kind in (self.control, self.chain, self.hazard):
            if self.depth < 4 and len(self.lines) < 50:
                self.attempt(kind)
        else:
            self.attempt(kind if kind == self.write else lambda: self.define(kind))
        self.focus = before
        return [*self.values][-1]

    def chain(self):
        """Values that each feed only the next, through views, so that they are fused."""
        known, makers = {*self.values}, [self.elementwise, self.rearranged, self.gather]
        name = self.step(self.pick(makers))
        for kind in (
            self.view,
            self.pick([self.view, *makers]),
            self.pick([*makers, *[self.reduction] * 2]),
        ):
            name = self.step(kind, name)
        self.keep_only(name, known)

    def hazard(self):
        """A value, a write to its operand, and then a use of the value or the same expression."""
        known, (operand, _) = {*self.values}, self.variable(lambda x: x.flags.writeable)
        makers = [self.elementwise, self.rearranged, self.gather, self.library, self.reduction]
        first = self.step(self.pick([*makers, lambda: f"xp.copy({operand})"]), operand)
        expression = self.earlier[-1]
        self.step(self.pick([self.write, self.write, self.control]), operand)
        again = self.step(self.pick([lambda: expression, lambda: f"xp.copy(xp.flip({first}))"]))
        self.keep_only(self.step(lambda: f"xp.stack([{first}, {again}])"), known)

    def keep_only(self, name, known):
        self.values = {x: value for x, value in self.values.items() if x in known or x == name}
        self.wanted.add(name)

    def define(self, kind):
        name, value = self.name(), kind()
        self.add(f"{name} = {value}" if kind == self.view else f"{name} = new({value})", [name])
        self.earlier += [value] * (kind != self.view)

    # Operands

    def variable(self, fits=lambda x: True):
        """A name and its example. The latest are likeliest, so that values feed each other."""
        names = [name for name, x in self.values.items() if fits(x)]
        names = [name for name in names if self.values[name].size > 1 or self.chance(0.4)] or names
        name = self.pick(self.pick([names, names[-3:], names[-1:]]))
        name = self.focus if self.focus in names and self.chance(0.8) else name
        return name, self.values[name]

    def tame(self, fits=lambda x: True):
        """A variable, or small whole numbers that are made of it, whose sums are exact."""
        name, x = self.variable(fits)
        rounds = x.dtype.kind == "f" and self.chance(0.4)
        return f"xp.clip(xp.floor({name}), -3, 3)" if rounds else name, x

    def piece(self, length, wanted):
        """A slice that takes `wanted` elements of an axis, with any step that fits."""
        step = self.pick([n for n in (1, 1, 1, 2, 3) if (wanted - 1) * n < length])
        span = max((wanted - 1) * step + 1, 0)
        start = self.pick([0, length - span, self.rng.randint(0, length - span)])
        if wanted and self.chance(0.2):
            return f"{start + span - 1}:{start - 1 if start else ''}:{-step}"
        return f"{start}:{start + span}:{step}"

    def shaped(self, shape, fits=lambda x: True, whole=False):
        """A view of some variable that broadcasts to `shape`; or if `whole`, that has it."""
        for _ in range(4):  # a small one would mostly be broadcast, which tests less
            name, x = self.variable(fits)
            if x.size >= math.prod(shape):
                break
        if x.shape == shape and self.chance(0.6):
            return name
        if x.ndim > 1 and self.chance(0.7 if shape and x.shape[-1] < shape[-1] else 0.2):
            name, x = f"{name}.T", x.T
        left, index = [*x.shape], []
        for wanted in shape[::-1]:
            if left and left[-1] >= wanted and self.chance(0.9):
                index.append(self.piece(left.pop(), wanted))
            else:
                index.append("None")
        view = f"{name}[{', '.join([*map(self.place, left), '...', *index[::-1]])}]"
        return f"xp.broadcast_to({view}, {shape})" if whole and "None" in index else view

    def place(self, length):
        if self.counters and self.chance(0.6):
            return self.pick(["{} % {}", "-1 - {} % {}"]).format(self.pick(self.counters), length)
        return str(self.rng.randrange(-length, length))

    def operand(self, shape, fits=lambda x: True):
        return self.pick(_NUMBERS) if self.chance(0.25) else self.shaped(shape, fits)

    def like(self, x, whole=False):
        """An expression with the dtype of `x`, which broadcasts to its shape."""
        if self.chance(0.7):
            return self.shaped(x.shape, lambda y: y.dtype == x.dtype, whole)
        return f"xp.astype({self.shaped(x.shape, whole=whole)}, '{x.dtype}')"

    def mask(self, shape):
        return f"xp.greater({self.shaped(shape, whole=True)}, {self.pick([0, 1])})"

    def indices(self, shape, length):
        """Indices from the data, which are in range whatever that is."""
        dtype = self.pick(["int64", "int64", "int16", "uint8", "int32"])
        source = f"xp.astype({self.shaped(shape, whole=True)}, '{dtype}')"
        index = f"({source} % {length} - {self.pick([0, length]) * (dtype != 'uint8')})"
        return index if shape else f"{index}[...]"  # as a scalar, it would select a view

    def axis(self, x):
        return self.rng.randrange(-x.ndim, x.ndim)

    def axes(self, x):
        return tuple(self.rng.sample(range(x.ndim), self.rng.randint(0, x.ndim)))

    def basic(self, x):
        """An index that gives a view."""
        items = []
        for n in x.shape[: self.rng.randint(min(x.ndim, 1), x.ndim)]:
            wanted = self.pick([n, n, max(n - 1, 0), max(n - 2, 0), n // 2, self.rng.randint(0, n)])
            items += [self.place(n) if n and self.chance(0.25) else self.piece(n, wanted)]
            items += ["None"] * self.chance(0.1)
        return ", ".join([*items, "..."])

    # Expressions

    def view(self):
        name, x = self.variable()
        rows = self.pick([1, 2, 3, *self.lengths])
        return self.pick(
            [
                *[lambda: f"{name}[{self.basic(x)}]"] * 4,
                lambda: f"xp.permute_dims({name}, {self.rng.sample(range(x.ndim), x.ndim)})",
                *[lambda: f"xp.reshape({name}, {self.pick([(-1,), (rows, -1), x.shape[::-1]])})"]
                * 2,
                lambda: f"xp.broadcast_to({name}, {(rows, *x.shape)})",
                lambda: f"xp.flip({name}, axis={self.axes(x)})",
                lambda: f"xp.diagonal({name}, {self.rng.randint(-2, 2)})",
                lambda: f"xp.sliding_window_view({name}, {self.pick([2, 3, 5])}, {self.axis(x)})",
                lambda: (
                    self.variable(lambda x: x.dtype.kind == "c")[0] + self.pick([".real", ".imag"])
                ),
            ]
        )()

    def elementwise(self, shape=None, out=""):
        name, x = self.variable()
        first, shape = (name, x.shape) if shape is None else (self.shaped(shape), shape)
        if not out and x.ndim and self.chance(0.15):  # all pairs
            first, shape = f"{first}[:, None]", (shape[0], self.pick(self.lengths), *shape[1:])
        if not out and self.chance(0.25):
            counter = self.pick(self.counters or [2])
            where = f"xp.where({self.shaped(shape)}, {first}, {self.operand(shape)})"
            cast = f"xp.astype({first}, '{self.pick(self.pick([self.dtypes, dtypes.ALL]))}')"
            return self.pick([where, cast, f"xp.copy({first})", f"xp.add({first}, 1) - {counter}"])
        op = self.pick(
            self.pick([_COMMON, _ELEMENTWISE, _OF_INTEGERS if x.dtype.kind in "iu" else _COMMON])
        )
        count = 1 if op == "round" else len(OPS[op].signature.positional)
        operands = [first, *(self.operand(shape) for _ in range(count - 1))]
        operands = operands[::-1] if count == 2 and self.chance(0.3) else operands
        return f"xp.{op}({', '.join(operands)}{out})"

    def reduction(self):
        (name, x), keep = self.tame(), self.chance(0.5)
        op = self.pick(["sum"] * 4 + ["mean", "prod", "max", "min", "any", "all", "count_nonzero"])
        axis = self.pick([None, self.axes(x), *[self.axis(x) for _ in x.shape]])
        if self.chance(0.2):
            op, axis = self.pick(["argmax", "argmin"]), self.pick([None, *range(x.ndim)])
        value = f"xp.{op}({name}, axis={axis}, keepdims={keep})"
        return f"xp.subtract({name}, {value})" if keep and self.chance(0.6) else value

    def product(self):
        (name, x), columns = self.tame(lambda x: x.ndim), self.pick([2, *self.lengths])
        inner = x.shape[-1]
        op, shape = self.pick(
            [
                *[("matmul", each) for each in ((inner,), (inner, columns), (2, inner, columns))],
                *[("dot", each) for each in ((inner,), (inner, columns))],
                ("vecdot", x.shape[self.axis(x) :]),
                ("outer", (3,)),
            ]
        )
        return f"xp.{op}({name}, {self.shaped(shape, whole=True)})"

    def gather(self):
        name, x = self.variable(lambda x: x.ndim and x.size)
        axis, shape = self.axis(x), self.pick([(), (self.pick(self.lengths),), (2, 3)])
        along = [*x.shape]
        along[axis] = self.pick([1, 4, *self.lengths])
        if self.chance(0.2):
            return f"xp.take({name}, {self.indices(shape, x.shape[axis])}, axis={axis})"
        if self.chance(0.25):
            indices = self.indices(tuple(along), x.shape[axis])
            return f"xp.take_along_axis({name}, {indices}, axis={axis})"
        items = [self.pick([":", "::-1", "0", self.indices(shape, n)]) for n in x.shape]
        items[axis] = self.indices(shape, x.shape[axis])
        for _ in range(self.pick([0, 0, 1, 2])):
            items.insert(self.rng.randint(0, x.ndim), "None")
        return f"{name}[{', '.join(items)}]"

    def rearranged(self):
        (name, x), number = self.variable(lambda x: x.ndim), self.rng.randint
        axis, axes = self.axis(x), self.axes(x)
        widths = tuple((number(0, 2), number(0, 3)) for _ in x.shape)
        mode = self.pick(["constant", "edge", "wrap", "symmetric", "reflect"])
        fill = ", constant_values=3" * (mode == "constant" and self.chance(0.5))

        def others(shape):
            return ", ".join(self.shaped(shape, whole=True) for _ in range(self.pick([1, 1, 2, 5])))

        def matrix():
            return self.variable(lambda x: x.ndim > 1)[0]

        shorter = tuple(number(0, 3) if n == axis % x.ndim else x.shape[n] for n in range(x.ndim))
        return self.pick(
            [
                lambda: f"xp.roll({name}, {number(-9, 9)}, axis={self.pick([axis, axis, None])})",
                lambda: f"xp.roll({name}, {tuple(number(-2, 2) for _ in axes)}, axis={axes})",
                *[lambda: f"xp.pad({name}, {widths}, '{mode}'{fill})"] * 2,
                lambda: f"xp.concat([{others(shorter)}, {name}], axis={axis})",
                lambda: f"xp.stack([{name}, {others(x.shape)}], axis={axis})",
                lambda: f"xp.tile({name}, {tuple(number(1, 2) for _ in range(number(1, 3)))})",
                lambda: f"xp.repeat({name}, {number(1, 3)}, axis={self.pick([axis, None])})",
                lambda: f"xp.{self.pick(['tril', 'triu'])}({matrix()}, k={number(-3, 3)})",
            ]
        )()

    def created(self):
        (name, x), (n, m) = self.variable(), self.lengths
        dtype, step = f"dtype='{self.pick(self.dtypes)}'", self.pick([1, 1, 3, -2])
        return self.pick(
            [
                f"xp.zeros({x.shape}, {dtype})",
                f"xp.ones_like({name})",
                f"xp.full({x.shape}, 3, {dtype})",
                f"xp.arange(2, {2 + n * step}, {step}, dtype='{self.pick(['int64', 'float32'])}')",
                f"xp.eye({n}, {m}, k={self.rng.randint(-2, 2)}, {dtype})",
            ]
        )

    def library(self):
        name, x = self.tame(lambda x: x.ndim)
        return f"xp.{self.pick(['sort', 'cumulative_sum'])}({name}, axis={self.axis(x)})"

    def repeated(self):
        """An earlier expression, whose operands may have been written since."""
        return self.pick(self.earlier)

    def power(self):
        name, x = self.variable(lambda x: x.dtype.kind in "fc")
        exponent = self.pick([0, 1, 2, 3, 4, 5, -1, -2, -3, 0.5, -0.5, 1.5, -1.5, 2.0, 0.3])
        real = self.pick([f"{name} ** {exponent}", f"xp.{self.pick(_ROUNDED)}({name})"])
        return f"abs({name})" if x.dtype.kind == "c" else real

    def statistic(self):
        name, x = self.tame(lambda x: x.ndim)
        axis = self.axis(x)
        return self.pick(
            [
                f"xp.{self.pick(['var', 'std'])}({name}, axis={self.pick([axis, None])})",
                f"xp.nn.{self.pick(['softmax', 'log_softmax'])}({name}, axis={axis})",
                f"xp.nn.{self.pick(['layer_norm', 'rms_norm'])}({name}, {x.shape[axis:]}, eps=0.5)",
                f"xp.nn.{self.pick(['silu', 'sigmoid', 'relu', 'tanh'])}({name})",
                f"xp.nn.gelu({name}, approximate='tanh')",
            ]
        )

    # Statements

    def write(self):
        """`new` makes NumPy read a value before it writes, as the server always does."""
        name, x = self.variable(lambda x: x.flags.writeable)
        index = self.pick(["...", self.basic(x), self.basic(x)])
        part = eval(f"x[{index}]", dict.fromkeys(self.counters, 0), {"x": x})
        number, axis = self.pick(["0", "1", "3"]), self.rng.randint(0, x.ndim)
        kinds = [
            lambda: f"{name}[{index}] = new({self.like(part)})",
            lambda: f"{name}[{index}] = new({self.like(part)})",
            lambda: f"{name}[{index}] = {number}",
            lambda: f"{name}[{index}] {self.pick(['+=', '-='])} new({self.like(part)})",
            lambda: f"{name}[{index}] += {name}[{index}][{self.pick(['::-1', '0, ...'])}]",
            lambda: self.elementwise(part.shape, f", out={name}[{index}]"),
            lambda: self.elementwise(part.shape, f", out={name}[{index}]"),
            lambda: f"{name}[{self.mask(x.shape[: max(axis, 1)])}] = {number}",
            lambda: f"{name}[{self.indices((), x.shape[0])}] = new({self.like(x[0, ...])})",
            lambda: f"{name}[..., {self.indices(self.pick([(), (3,)]), x.shape[-1])}] = {number}",
        ]
        self.add(self.pick(kinds)())

    def control(self):
        """A loop or a branch. Its functions are filled in while they are sure to run."""
        (p, x), (q, y) = (self.variable(lambda x: x.flags.writeable) for _ in "pq")
        q, y = (p, x) if self.chance(0.3) else (q, y)
        f, g, i, s, t, u, v, w = (self.name() for _ in range(8))
        state, results, rounds = f"({p}, {q})", f"{u}, {v}", self.pick([1, 2, 3, 5])
        kept, unpack = f"return {s}[...], {t}[...]", f"{s}, {t} = state"
        rows = [name for name, z in self.values.items() if z.ndim and 0 < len(z) < 20]
        kind = self.pick(["fori", "fori", "while", "cond", "cond", *["scan"] * bool(rows)])
        if kind == "fori":
            opened = [(f"def {f}({i}, state):", unpack, kept, [s, t])]
            use = f"{results} = xp.fori_loop(0, {{}}, {f}, {state})"
            sure, other = rounds, lambda: self.pick([0, rounds, rounds, self.indices((), 4)])
        elif kind == "while":
            opened = [(f"def {f}(state):", f"{unpack}[:2]", f"{kept}, state[2] + 1", [s, t])]
            test = f"lambda state: (state[2] < {rounds}) & {{}}"
            use = f"{results}, _ = xp.while_loop({test}, {f}, ({p}, {q}, xp.zeros((), dtype=int)))"
            changing = "xp.any(xp.greater(state[0], 0))"
            sure, other = True, lambda: self.pick([self.mask(()), changing])
        elif kind == "scan":
            ending = f"return ({s}[...], {t}[...]), {s}"
            opened = [(f"def {f}(state, {g}):", unpack, ending, [s, t, g])]
            use = f"({results}), {w} = xp.scan({f}, {state}, {self.pick(rows)}, reverse={{}})"
            sure, other = False, lambda: self.chance(0.5)
        else:
            unpack = f"{s}, {t} = {state}"
            opened = [(f"def {each}():", unpack, kept, [s, t]) for each in (f, g)]
            use = f"{results} = xp.cond({{}}, {f}, {g})"
            sure, other = "xp.ones((), dtype=bool)", lambda: self.mask(())
        before, indent = (
            ([*self.lines], self.at, {**self.values}, [*self.earlier]),
            "    " * self.depth,
        )
        for head, first, last, _ in opened:
            self.lines[self.at : self.at] = [
                indent + x for x in (head, f"    {first}", f"    {last}")
            ]
            self.at += 3
        self.lines.insert(self.at, indent + use.format(sure))
        self.at, from_end = before[1], len(self.lines) - self.at
        try:
            for number, (_, _, last, names) in enumerate(opened):
                if number:
                    self.change(len(self.lines) - from_end, indent + use.format(f"~{sure}"))
                self.fill(names, [i] * (kind == "fori"), last, {s: x, t: y})
            self.attempt(lambda: self.change(self.at, indent + use.format(other())))
            self.add(self.lines.pop(self.at).strip(), [u, v, *[w] * (kind == "scan")])
        except _REFUSALS:
            self.lines, self.at, self.values, self.earlier = before

    def fill(self, names, counters, last, state):
        """Write the body of the function that starts at the next line, and move past it."""
        outside = self.values, self.counters, self.earlier, self.depth
        self.values, self.counters = {**self.values}, self.counters + counters
        self.earlier, self.depth, self.at = [*self.earlier], self.depth + 1, self.at + 2

        def give():
            line = last
            for name, x in state.items():
                line = line.replace(f"{name}[...]", f"{self.like(x, whole=True)}[...]")
            self.change(self.at, "    " * self.depth + line)

        try:
            self.add("pass", names)
            self.block(self.rng.randint(1, 5))
            self.attempt(give)
            self.at += 1
        finally:
            self.values, self.counters, self.earlier, self.depth = outside
