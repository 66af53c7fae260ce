"""From a run of deferred ops to one program: what to read, what to store, and where."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

from tensorwire_api.dtypes import Number
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.fusion.program import Operation, Program, Step
from tensorwire_server.fusion.recipes import Recipe
from tensorwire_server.memory.storage import Storage


class _HasSpec(Protocol):
    @property
    def spec(self) -> Tensor: ...


A = TypeVar("A", bound=_HasSpec)


class Place(NamedTuple):
    """Some elements of a storage. Two equal places are the same elements in the same order."""

    storage: Storage
    spec: Tensor
    offset: int


@dataclass(slots=True)
class Link:
    """One deferred op."""

    recipe: Recipe
    inputs: list[Place | Number]
    output: Place
    alone: Callable[[], Any]
    """Runs the op in the ordinary way, and stores its error if it has one."""

    @property
    def creates(self) -> bool:
        """Whether the output is a new tensor, which has no buffer yet."""
        return self.recipe.target is None

    def storages(self) -> list[Storage]:
        """All that the op reads or writes."""
        return [each.storage for each in (*self.inputs, self.output) if type(each) is Place]


@dataclass(slots=True)
class Pass:
    """A program, with the tensors and scalars that it is to run on."""

    program: Program
    arrays: list[Place]
    scalars: list[Number]
    outputs: list[Place]
    fresh: list[Storage]
    """New outputs that need a buffer of their own."""
    heirs: dict[Storage, Storage]
    """New outputs that take over the buffer of a dead input."""


def plan(links: Sequence[Link], dead: set[Storage]) -> Pass:
    """One pass for all the links. Nobody will look at a storage in `dead` afterwards."""
    parts = ((link.recipe, link.inputs, link.output) for link in links)
    program, arrays, scalars, outputs = compose(parts, Place, lambda p: p.storage not in dead)
    made = [link.output.storage for link in links if link.creates]
    fresh, heirs = _find_buffers([s for s in made if s not in dead], arrays, dead)
    return Pass(program, arrays, scalars, outputs, fresh, heirs)


def compose(
    parts: Iterable[tuple[Recipe, Sequence[Any], A]], kind: type[A], stored: Callable[[A], bool]
) -> tuple[Program, list[A], list[Any], list[A]]:
    """The program of some ops, each with its inputs and output; and its arrays, scalars, outputs.

    Arrays are of `kind`, and anything else is a scalar.
    """
    arrays: dict[A, int] = {}
    scalars: list[Any] = []
    steps: list[tuple[Operation, list[tuple[int, int]]]] = []
    latest: dict[A, int] = {}
    of_array, of_scalar, of_step = range(3)

    def value_of(operand: Any) -> tuple[int, int]:
        if not isinstance(operand, kind):
            scalars.append(operand)
            return of_scalar, len(scalars) - 1
        if operand in latest:
            return of_step, latest[operand]
        return of_array, arrays.setdefault(operand, len(arrays))

    for recipe, inputs, output in parts:
        operands = [value_of(operand) for operand in inputs]
        for operation in recipe.operations:
            steps.append((operation, operands))
            operands = [(of_step, len(steps) - 1)]
        latest[output] = len(steps) - 1

    outputs = [*filter(stored, latest)]
    first = 0, len(arrays), len(arrays) + len(scalars)
    program = Program(
        tuple(each.spec.dtype for each in arrays),
        tuple(map(type, scalars)),
        tuple(Step(each, tuple(first[source] + n for source, n in uses)) for each, uses in steps),
        tuple(first[of_step] + latest[each] for each in outputs),
    )
    return program, list(arrays), scalars, outputs


def _find_buffers(
    needy: list[Storage], arrays: list[Place], dead: set[Storage]
) -> tuple[list[Storage], dict[Storage, Storage]]:
    """A dead input can be overwritten as it is read, if it is read whole and in no other way."""
    storages = [place.storage for place in arrays]
    donors = [
        place.storage
        for place in arrays
        if place.storage in dead
        and place.spec is place.storage.spec
        and storages.count(place.storage) == len(place.storage.buffers) == 1
    ]
    heirs = {}
    for storage in needy:
        donor = next((each for each in donors if each.spec is storage.spec), None)
        if donor is not None:
            donors.remove(donor)
            heirs[storage] = donor
    return [storage for storage in needy if storage not in heirs], heirs


def peak_alone(links: Sequence[Link], dead: set[Storage]) -> int:
    """The least extra memory that the links would take at once, were they run one by one."""
    last_use = {storage: link for link in links for storage in link.storages()}
    held = peak = 0
    for link in links:
        held += link.output.spec.nbytes * link.creates
        peak = max(peak, held)
        held -= sum(s.spec.nbytes for s in set(link.storages()) & dead if last_use[s] is link)
    return peak
