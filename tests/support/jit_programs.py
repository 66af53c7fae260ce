"""Running a program's text in NumPy and under `jit`, and comparing the two.

The text defines `arguments(call)` and `f`, and may use `xp`, `new` and the *bases* `b0`, `b1` ...
`f` gives three lists: results that must have the same bits, those whose error is relative, and
those whose error is also measured against 1, as after a cancellation.
"""

import warnings
from typing import NamedTuple

import numpy as np

import tensorwire as tw
from support import exact_numpy


class Program(NamedTuple):
    text: str
    data: list
    """For each call, the contents of each base."""


def _defined(text, **names):
    exec(text, names)
    return names["f"], names["arguments"]


def in_numpy(program, **names):
    """For each call: the three lists of results, and the bases afterwards."""
    found = []
    for call, contents in enumerate(program.data):
        bases = {name: x.copy() for name, x in contents.items()}
        f, arguments = _defined(
            program.text, xp=exact_numpy.xp, new=exact_numpy.new, **bases, **names
        )
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            found.append([*f(*arguments(call)), [*bases.values()]])
    return found


def under_jit(program):
    """The same from the default session, and the function's explanation."""
    bases, found = {name: tw.asarray(x) for name, x in program.data[0].items()}, []
    f, arguments = _defined(program.text, xp=tw, new=lambda x: x, **bases)
    f = tw.jit(f)
    for call, contents in enumerate(program.data):
        for name, x in contents.items():
            bases[name][...] = tw.asarray(x)
        results = [*f(*arguments(call)), bases.values()]
        found.append([[x.numpy() for x in each] for each in results])
    return found, f.explain(*arguments(call))


def _wrong(found, expected, kind):
    if kind in ("exact", "base") or expected.dtype.kind not in "fc":
        return exact_numpy.differing(found, expected)
    facts = np.finfo(expected.dtype)
    relative, absolute = (
        (4 * facts.eps, facts.tiny) if kind == "relative" else (64 * facts.eps,) * 2
    )
    with np.errstate(all="ignore"):
        return ~np.isclose(found, expected, relative, absolute, equal_nan=True)


def assert_same(found, expected):
    for call, both in enumerate(zip(found, expected, strict=True)):
        for kind, *lists in zip(["exact", "relative", "absolute", "base"], *both, strict=True):
            for n, (ours, theirs) in enumerate(zip(*lists, strict=True)):
                where = f"call {call}, {kind} {n}"
                assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), where
                wrong = _wrong(ours, np.asarray(theirs), kind)
                assert not wrong.any(), (
                    f"{where}: {ours[wrong][:5]} in place of {theirs[wrong][:5]}, "
                    f"at {np.argwhere(wrong)[:5].tolist()} of {ours.shape} {ours.dtype}"
                )
