"""Puts off large elementwise ops until it is known which of their results anyone will read.

A chain lives inside one batch, and its owner holds the server's lock from the first `add` to the
`flush`. The owner also flushes before anything that could see the difference: any op but a view or
one that makes a single number, letting go of the lock, and the end of the batch.

An op joins only if one pass can do it: it has the chain's shape, and each storage that the chain
writes is used through one view alone, so that no element depends on any other. The chain holds one
reference to each storage that it uses. If that is the only one left, the storage is dead.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tensorwire_api.errors import AllocationError
from tensorwire_api.schema.layout import broadcast_view
from tensorwire_server.backends.base import Device, NDArray
from tensorwire_server.fusion import planner, runners
from tensorwire_server.fusion.planner import Link, Pass, Place
from tensorwire_server.fusion.recipes import Recipe
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.claims import Claim
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.memory.turns import Turns

# A pass cannot be interrupted, and on a GPU its operands must fit a kernel's arguments.
_MOST_LINKS, _MOST_STORAGES = 48, 64


class Chain:
    """The deferred ops of one session."""

    def __init__(
        self, turns: Turns, account: Account, fail: Callable[[Exception, Any, list[Storage]], None]
    ) -> None:
        """`fail` marks storages with the error of a deferred op, given that op's `cause`."""
        self.held: dict[Storage, Place | None] = {}
        """Empty unless `flush` has work. Gives each storage's one view, or None for several."""
        self._turns, self._account, self._fail = turns, account, fail
        self._links: list[Link] = []
        self._causes: list[Any] = []
        self._written: set[Storage] = set()
        self._spare: Storage | None = None

    def add(
        self,
        recipe: Recipe,
        operands: Sequence[Any],
        run: Callable[[Sequence[Any], Account], Sequence[Handle]],
        cause: Any,
    ) -> Sequence[Handle] | None:
        """Defer an op and return its results. With None, the caller is to `run` it instead."""
        inputs = [_place_of(operands[slot]) for slot in recipe.inputs]
        places = [each for each in inputs if type(each) is Place]
        output = None
        if recipe.target is not None:
            target = operands[recipe.target]
            output = Place(target.storage, recipe.spec, (target.offset or 0) + recipe.offset)
            places.append(output)
        if self._links and not self._accepts(recipe, places, output):
            self._run_all()
        if not self._accepts(recipe, places, output):
            self.flush()
            return None
        if inputs == [output] and recipe.operations[0].name == "astype":
            return ()  # the last step of `x[index] += y`
        results: tuple[Handle, ...] = ()
        if output is None:
            output = Place(Storage(recipe.spec, self._account), recipe.spec, 0)
            places.append(output)
            results = (Handle(output.storage, recipe.spec),)
        for place in places:
            if place.storage not in self.held:
                place.storage.refs += 1
            same = self.held.get(place.storage, place) == place
            self.held[place.storage] = place if same else None
        self._written.add(output.storage)
        self._links.append(Link(recipe, inputs, output, partial(run, operands, self._account)))
        self._causes.append(cause)
        return results

    def is_apart_from(self, operands: Sequence[Any], device: Device) -> bool:
        """Whether a small op that only reads these can run ahead of the chain."""
        storages = (each.storage for each in operands if type(each) is Handle)
        return all(each.home is device and each not in self._written for each in storages)

    def flush(self) -> None:
        """Run what was deferred, and hold nothing more."""
        self._run_all()
        self._drop_spare()

    def abandon(self) -> None:
        """Hold nothing more, without running anything. For a session that is ending."""
        self._links, self._causes, self._spare = [], [], None
        self._written.clear()
        while self.held:
            self.held.popitem()[0].drop()

    def _accepts(self, recipe: Recipe, places: list[Place], target: Place | None) -> bool:
        device, links = recipe.spec.device, self._links
        if links:
            first = links[0].recipe.spec
            full = len(links) >= _MOST_LINKS or len(self.held) >= _MOST_STORAGES
            if full or first.shape != recipe.spec.shape or first.device is not device:
                return False
        for place in places:
            storage = place.storage
            if storage in self._written:
                if self.held[storage] != place:
                    return False
            elif storage.home is not device:
                return False
            if target is not None and storage is target.storage:
                if place != target or self.held.get(storage, target) != target:
                    return False
        return True

    def _run_all(self) -> None:
        links, causes = self._links, self._causes
        if links:
            self._links, self._causes = [], []
            self._written.clear()
            last_use = {s: number for number, link in enumerate(links) for s in link.storages()}
            self._run(links, causes, range(len(links)), last_use)

    def _run(
        self, links: list[Link], causes: list[Any], part: range, last_use: dict[Storage, int]
    ) -> None:
        """Run some links in one pass. If that would take too much memory, halve them and retry."""
        some = links[part.start : part.stop]
        finished = [storage for storage, number in last_use.items() if number in part]
        try:
            fused = self._try_pass(some, {storage for storage in finished if storage.refs == 1})
            if not fused and len(part) == 1:
                self._run_alone(some[0])
        except Exception as exception:  # noqa: BLE001 (stored, as any op's failure is)
            fused = True
            for number in part:
                self._fail(exception, causes[number], [links[number].output.storage])
        if not fused and len(part) > 1:
            for half in part[: len(part) // 2], part[len(part) // 2 :]:
                self._run(links, causes, half, last_use)
            return
        for storage in finished:
            self._let_go(storage, some[0].recipe)

    def _run_alone(self, link: Link) -> None:
        self._drop_spare()
        for made in link.alone():
            _take_over(link.output.storage, made.storage)
            made.storage.drop()

    def _try_pass(self, links: list[Link], dead: set[Storage]) -> bool:
        device = links[0].recipe.spec.device
        made = {link.output.storage for link in links if link.creates}
        used = {storage for link in links for storage in link.storages()} - made
        if any(storage.home is not device for storage in used):  # it changed during an earlier part
            return False
        work = planner.plan(links, dead)
        if not work.outputs:
            return True
        size = sum(storage.spec.nbytes for storage in work.fresh)
        if len(links) > 1 and size > planner.peak_alone(links, dead):
            return False
        spare = self._spare
        if spare and (heir := next((s for s in work.fresh if s.spec is spare.spec), None)):
            work.fresh.remove(heir)
            work.heirs[heir] = spare
            size -= heir.spec.nbytes
        elif size:
            self._drop_spare()
        try:
            self._account.charge(device, size)
        except AllocationError:
            return False
        try:
            changed = [place.storage for place in work.outputs if place.storage in used]
            with Claim(self._turns, [p for p in work.arrays if p.storage in used], *changed):
                buffers = {storage: device.empty(storage.spec) for storage in work.fresh}
                self._turns.outside(_compute, work, buffers, device)
                for storage in changed:
                    storage.current = device.bit
        except BaseException:
            self._account.refund(device, size)
            raise
        for storage, buffer in buffers.items():
            _install(storage, buffer)
        for storage, donor in work.heirs.items():
            _take_over(storage, donor)
        if spare is not None and not spare.buffers:
            self._drop_spare()
        return True

    def _let_go(self, storage: Storage, recipe: Recipe) -> None:
        """Give up a storage; or if it is dead, keep it for the next pass, to spare page faults."""
        reusable = storage.refs == 1 and storage.home is storage.spec.device
        if reusable and len(storage.buffers) == 1 and storage.spec.shape == recipe.spec.shape:
            self._drop_spare()
            self._spare = storage
        else:
            del self.held[storage]
            storage.drop()

    def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare is not None:
            del self.held[spare]
            spare.drop()


def _place_of(operand: Any) -> Any:
    if type(operand) is Handle:
        return Place(operand.storage, operand.spec, operand.offset or 0)
    return operand


def _install(storage: Storage, buffer: NDArray) -> None:
    storage.buffers[storage.spec.device] = buffer
    storage.current = storage.spec.device.bit
    storage.settle()


def _take_over(storage: Storage, donor: Storage) -> None:
    """Move a storage's one buffer, and with it its charge, to another of the same spec."""
    _install(storage, donor.buffers.pop(storage.spec.device))
    donor.current, donor.home = 0, None


def _compute(work: Pass, fresh: dict[Storage, NDArray], device: Device) -> None:
    shape = work.outputs[0].spec.shape

    def array_at(place: Place) -> NDArray:
        owner = work.heirs.get(place.storage, place.storage)
        buffer = fresh[owner] if owner in fresh else owner.buffers[device]
        spec = place.spec if place.spec.shape == shape else broadcast_view(place.spec, shape)
        return device.view(buffer, spec, place.offset)

    run = runners.runner(work.program, device)
    run([*map(array_at, work.arrays)], work.scalars, [*map(array_at, work.outputs)])
