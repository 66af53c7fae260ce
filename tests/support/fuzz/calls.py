"""Calls of every op, drawn from the types that its signature shows to users."""

import functools
import itertools
import math
import re
import sys

from support.fuzz.operands import Family, Operand
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import OPS
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.schema.signature import REQUIRED

_SMALL = [-2, -1, -1, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4]
INTS = [31, 32, 33, 64, 127, 128, 256, 308, 1009, 65_536, 10**6, 10**9, 2**31, 2**32, 10**12]
INTS += [2**53, 2**62, 2**63 - 1, 2**63, 2**64 - 1, 2**64, 10**30, 10**299]
FLOATS = [0.0, -0.0, 0.5, 0.5, 0.1, 1.0, -1.0, 1.5, 2.0, 1e-5, 99.5, 5e-324, 1e-300, 65_520.5]
FLOATS += [1e20, 1e39, -1e39, 1e300, sys.float_info.max, -sys.float_info.max]
FLOATS += [math.inf, -math.inf, math.nan]
TEXTS = ["", " ", "a", "é" * 300, "\0", "{0}", "%s\n", "NaN", "1", "...", "O", "f8,f8", "cpu:9"]
_TRIES = 40


def calls(rng):
    """Each op in turn with its arguments, mostly ones that its declaration accepts."""
    accepted = {}
    # Elementwise ops share most of their code, so the others come round more often.
    others = sorted(name for name, op in OPS.items() if not isinstance(op, Elementwise))
    for name in itertools.cycle(sorted(OPS) + others):
        op = OPS[name]
        for _ in range(_TRIES if rng.random() < 0.8 else 1):
            if name in accepted and rng.random() < 0.2:  # the only way into the fussiest ops
                family, arguments = accepted[name]
                redrawn = rng.choice(list(op.signature.parameters.values()))
                arguments = arguments | {redrawn.name: draw(family, redrawn.type.label)}
            else:
                family = Family(rng)
                arguments = arguments_of(family, op)
            if (results := _results(op, arguments)) is not None:
                accepted[name] = family, arguments
                break
        yield name, arguments, 1 if results is None else results


def arguments_of(family, op):
    rng = family.rng
    arguments = {
        each.name: draw(family, each.type.label if rng.random() < 0.97 else "any")
        for each in op.signature.parameters.values()
        if rng.random() < (0.99 if each.default is REQUIRED else 0.45)
    }
    if "subscripts" in arguments and isinstance(arguments.get("operands"), tuple):
        arguments["subscripts"] = _subscripts(rng, arguments["operands"])
    return arguments


def _results(op, arguments):
    """How many results a call has, or None if it is refused."""
    try:
        return len(op.infer(mapped(Operand.spec, arguments)).results)
    except errors.Error:
        return None
    except Exception:  # noqa: BLE001 (the server will meet it too, and that is what is judged)
        return 1


def mapped(function, value):
    """`value`, with `function` applied to each operand in it."""
    if isinstance(value, Operand):
        return function(value)
    if isinstance(value, dict):
        return {name: mapped(function, item) for name, item in value.items()}
    return tuple(mapped(function, item) for item in value) if type(value) is tuple else value


@functools.cache
def _alternatives(label):
    parts, depth = [""], 0
    for token in re.split(r"( \| |[()])", label):
        depth += (token == "(") - (token == ")")
        if token == " | " and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part[1:-1] if part.startswith("(") else part for part in parts]


def draw(family, label):
    """A value of a type, which is spelt as in a signature."""
    rng = family.rng
    kind = rng.choice(_alternatives(label))
    if len(_alternatives(kind)) > 1:
        return draw(family, kind)
    if kind.startswith('"'):
        return kind.strip('"')
    if found := re.fullmatch(r"(tuple|pair) of (.*)", kind):
        counts = [0, 1, 1, 2, 2, 2, 3, len(family.shape), len(family.shape), rng.choice([10, 33])]
        count = 2 if found[1] == "pair" else rng.choice(counts)
        if found[2] == "int" and rng.random() < 0.4:
            items = list(rng.choice([family.shape, range(count)]))
            return tuple(rng.choice([items, rng.sample(items, len(items))]))
        return tuple(draw(family, found[2]) for _ in range(count))
    return _KINDS[kind](family)  # a KeyError here is a new type of argument, which needs a line


def _int(family):
    rng = family.rng
    edge = rng.choice(INTS) * rng.choice([1, 1, -1])
    return rng.choice([rng.choice(_SMALL)] * 4 + [rng.choice(family.lengths), edge])


def _float(family):
    return family.rng.choice(FLOATS)


def _number(family):
    kind = family.rng.choice(["bool", "int", "int", "float", "float", "complex"])
    return complex(_float(family), _float(family)) if kind == "complex" else _KINDS[kind](family)


def _index(family):
    rng = family.rng

    def item():
        match rng.randrange(8):
            case 0 | 1:
                return slice(*(draw(family, "int | None") for _ in range(3)))
            case 2:
                return rng.choice([None, ..., True, False])
            case 3 | 4 | 5:
                picks = family.operand(rng.choice([dtypes.bool_, rng.choice(dtypes.INTEGER)]))
                axis = rng.randrange(len(picks.shape) + 1)
                return rng.choice([picks, picks._replace(shape=picks.shape[axis : axis + 1])])
        return _int(family)

    count = rng.choice([0, 1, 1, 1, 2, 2, 3, len(family.shape)])
    if rng.random() < 0.05:
        return (item(),) * rng.choice([31, 32, 33, 64, 65, 130])
    return tuple(item() for _ in range(count))


def _subscripts(rng, operands):
    letters = {}

    def term(operand):
        shape = getattr(operand, "shape", ())
        named = [letters.setdefault((n, rng.randrange(3)), rng.choice("abcdeXYZ")) for n in shape]
        return "".join(named) if rng.random() < 0.8 else "..." + "".join(named[-1:])

    inputs = ",".join(map(term, operands))
    used = sorted(set(letters.values()))
    output = "".join(rng.sample(used, rng.randint(0, len(used))))
    return inputs + rng.choice(["", "->" + output, "->..." + output, rng.choice("-.>é ")])


_KINDS = {
    "None": lambda family: None,
    "bool": lambda family: family.rng.random() < 0.5,
    "int": _int,
    "float": _float,
    "number": _number,
    "str": lambda family: family.rng.choice(TEXTS),
    "dtype": lambda family: dtypes.name(family.rng.choice(dtypes.ALL)),
    "device": lambda family: family.rng.choice(["cpu:0", "cpu:0", "CPU", "cpu:1", "cuda:0"]),
    "index": _index,
    "Tensor": Family.operand,
    "any": lambda family: draw(family, "tuple of any | " + " | ".join(list(_KINDS)[:-1])),
}
