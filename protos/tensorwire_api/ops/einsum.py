"""`einsum`: reading its subscripts, and choosing the order in which operands are contracted.

The order depends only on the subscripts and the shapes, so the kernel takes the very steps whose
cost was declared. Axes of length 1 take no part, which is also how they broadcast.
"""

import functools
import itertools
import math
import re
import string
from collections import Counter
from typing import NamedTuple

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError, ShapeError
from tensorwire_api.limits import Limit
from tensorwire_api.ops.linalg import product_work
from tensorwire_api.schema.checks import promote
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.spec import Ints, Tensor, extent

OPERANDS = Limit("operands of einsum", 32)
SUBSCRIPTS = Limit("characters of einsum's subscripts", 2048)

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
_DOTTED = string.digits + string.punctuation  # labels for the axes that `...` stands for


class Pairing(NamedTuple):
    """Two operands leave the list, and their product joins its end."""

    first: int
    second: int
    batch: str
    rows: str
    inner: str
    columns: str


class Contraction(NamedTuple):
    """How to compute one call. A string has a label for each axis of an array."""

    terms: tuple[str, ...]
    output: str
    lengths: dict[str, int]
    reduced: tuple[str, ...]
    """Each operand once its diagonals are taken, and the axes that only it has are summed."""
    steps: tuple[Pairing, ...]

    def shape(self, labels: str) -> Ints:
        """The shape of an array with these axes."""
        return tuple(self.lengths[label] for label in labels)


def _labels(term: str, shape: Ints) -> str:
    letters = len(term.replace("...", ""))
    if letters > len(shape) or (letters < len(shape) and "..." not in term):
        raise ShapeError("'{term}' does not match shape {shape}", term=term, shape=shape)
    return term.replace("...", _DOTTED[: len(shape) - letters][::-1])


def _parse(subscripts: str, shapes: tuple[Ints, ...]) -> tuple[tuple[str, ...], str]:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    written = inputs.split(",")
    for term in (*written, output):
        if not _TERM.fullmatch(term):
            raise InvalidValueError("'{term}' is not letters with at most one '...'", term=term)
    if len(written) != len(shapes):
        raise InvalidValueError(
            "the subscripts are for {expected} operands, but {given} were given",
            expected=len(written),
            given=len(shapes),
        )
    terms = tuple(map(_labels, written, shapes))
    counts = Counter("".join(terms))
    dotted = "".join(label for label in reversed(_DOTTED) if label in counts)
    if not arrow:
        return terms, dotted + "".join(sorted(k for k in counts if k.isalpha() and counts[k] == 1))
    if dotted and "..." not in output:
        raise InvalidValueError("the output '{output}' needs a '...' too", output=output)
    labels = output.replace("...", dotted)
    if len(set(labels) & counts.keys()) < len(labels):
        raise InvalidValueError(
            "the output '{output}' repeats a letter, or has one that no operand has", output=output
        )
    return terms, labels


def _lengths(terms: tuple[str, ...], shapes: tuple[Ints, ...]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for term, shape in zip(terms, shapes, strict=True):
        for label, length in zip(term, shape, strict=True):
            known = lengths.get(label, 1)
            own = shape[term.index(label)]  # the axes of a diagonal do not broadcast
            if length != own or (length != known and 1 not in (length, known)):
                raise ShapeError(
                    "'{label}' has the lengths {first} and {second}",
                    label=label if label.isalpha() else "...",
                    first=known if length == own else own,
                    second=length,
                )
            lengths[label] = known if length == 1 else length
    return lengths


def _only(labels: str, wanted: set[str]) -> str:
    return "".join(label for label in dict.fromkeys(labels) if label in wanted)


def _next_step(pending: list[str], output: str, lengths: dict[str, int]) -> Pairing:
    """The pair whose product frees the most memory; of those, the quickest."""
    counts, sets = Counter("".join(pending) + output), [set(labels) for labels in pending]

    def size(labels: set[str]) -> int:
        return math.prod(map(lengths.__getitem__, labels))

    def summed(first: set[str], second: set[str]) -> set[str]:
        return {label for label in first & second if counts[label] == 2}

    def cost(pair: tuple[int, int]) -> tuple[bool, int, int]:
        a, b = sets[pair[0]], sets[pair[1]]
        return a.isdisjoint(b), size((a | b) - summed(a, b)) - size(a) - size(b), size(a | b)

    i, j = min(itertools.combinations(range(len(pending)), 2), key=cost)
    a, b, inner = sets[i], sets[j], summed(sets[i], sets[j])
    groups = (_only(pending[i], group) for group in ((a & b) - inner, a - b, inner))
    batch, rows, inner_labels = groups
    return Pairing(i, j, batch, rows, inner_labels, _only(pending[j], b - a))


@functools.lru_cache(maxsize=256)
def contraction(subscripts: str, shapes: tuple[Ints, ...]) -> Contraction:
    """Check the subscripts against the shapes, and find a cheap order, greedily."""
    terms, output = _parse(subscripts, shapes)
    lengths = _lengths(terms, shapes)
    long = [
        {label for label, length in zip(term, shape, strict=True) if length != 1}
        for term, shape in zip(terms, shapes, strict=True)
    ]
    counts = Counter(itertools.chain(output, *long))
    shared = {label for label, count in counts.items() if count > 1}
    reduced = tuple(_only(term, own & shared) for term, own in zip(terms, long, strict=True))
    pending, steps = list(reduced), []
    while len(pending) > 1:
        steps.append(step := _next_step(pending, output, lengths))
        del pending[step.second], pending[step.first]
        pending.append(step.batch + step.rows + step.columns)
    return Contraction(terms, output, lengths, reduced, tuple(steps))


def _rearranged(x: Tensor, plan: Contraction) -> Tensor:
    (term,) = plan.terms
    steps = list(zip(term, x.strides, strict=True))
    strides = tuple(sum(step for own, step in steps if own == label) for label in plan.output)
    return x.view(plan.shape(plan.output), strides, readonly=len(plan.output) < x.ndim)


@op(function=False, can_fail=False)
def einsum(subscripts: str, operands: tuple[Tensor, ...], /) -> Tensor:
    """A sum of products in Einstein's notation, such as "ij,jk->ik", by NumPy's rules.

    Operands are contracted in pairs, as matrix products. If there is one operand and nothing to
    sum, the result is a view, which for a diagonal is read-only.
    """
    SUBSCRIPTS.check(len(subscripts))
    OPERANDS.check(len(operands))
    plan = contraction(subscripts, tuple(x.shape for x in operands))
    if len(operands) == 1 and len(plan.output) == len(plan.lengths):
        return _rearranged(operands[0], plan)
    result = Tensor(plan.shape(plan.output), promote(*operands))
    if 0 in plan.lengths.values():
        return result

    def size(*groups: str) -> int:
        return extent(plan.shape("".join(groups)))

    wide = dtypes.widened(result.dtype)
    work = sum(x.size for x in operands)
    # What each pending operand holds in memory of its own: nothing, while it is a view.
    held = [
        size(labels) * (x.dtype != wide or size(labels) < x.size)
        for x, labels in zip(operands, plan.reduced, strict=True)
    ]
    peak = sum(held)
    for first, second, batch, rows, inner, columns in plan.steps:
        made = size(batch, rows, columns)
        copies = size(batch, rows, inner) + size(batch, inner, columns) if inner else 0
        work += made + copies + product_work(made * size(inner), wide)
        peak = max(peak, sum(held) + copies + made)
        del held[second], held[first]
        held.append(made)
    return result.costs(work=work, scratch=peak * wide.itemsize)
