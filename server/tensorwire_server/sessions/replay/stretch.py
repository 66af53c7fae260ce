"""Some records, as a pattern of words to recognise and the launches that do their work."""

from __future__ import annotations

import logging
import struct
import threading
from collections.abc import Sequence
from functools import partial
from operator import add, neg
from typing import Any

from tensorwire_api.errors import AllocationError
from tensorwire_server.executor.backlog import Cause, Load
from tensorwire_server.executor.flattening import flattened
from tensorwire_server.executor.grouping import grouped
from tensorwire_server.executor.launches import Launches, Number, Value, picker
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.sessions.replay.ahead import Name, Record, Scene, peak_alone

log = logging.getLogger(__name__)

FUSED_AFTER = 4
"""Replays, after which a GPU's stretch has its elementwise ops compiled in the background."""
_compiling = threading.Lock()
MOST_MISSES = 32
"""A stretch is given up when that many tries in a row have come to nothing."""


class Pattern:
    """Matches the words of records that differ from some others only in ids, floats and places."""

    def __init__(self, records: Sequence[Record]) -> None:
        fixed: dict[int, int] = {}
        floats: dict[int, Number] = {}
        uses: dict[int, Name] = {}
        frees: dict[int, Name] = {}
        self.length = 0
        for record in records:
            for place, word in enumerate(record.words, self.length):
                if word is not None:
                    kinds: dict[type, Any] = {int: fixed, Number: floats, Name: uses}
                    kinds[type(word)][place] = word
            self.length += len(record.words)
            frees.update(enumerate(record.frees, self.length))
            self.length += len(record.frees)
        first = {name: place for place, name in reversed(uses.items())}
        only_freed = {name: place for place, name in frees.items() if name not in first}
        self.names = [*first, *only_freed]
        self.numbers = list(floats.values())
        number = {name: n for n, name in enumerate(self.names)}
        self._fixed, self._floats = picker([*fixed]), picker([*floats])
        self._expected = self._fixed([fixed.get(place) for place in range(self.length)])
        self._first, self._only_freed = picker([*first.values()]), picker([*only_freed.values()])
        self._uses, self._used = picker([*uses]), picker([number[n] for n in uses.values()])
        self._frees, self._freed = picker([*frees]), picker([number[n] for n in frees.values()])
        self._as_words = struct.Struct(f"<{len(floats)}q").pack
        self._as_floats = struct.Struct(f"<{len(floats)}d").unpack

    def ids(self, words: list[int]) -> list[int] | None:
        """The id for each of `names`, if the words match. They are distinct and positive."""
        if len(words) != self.length or self._fixed(words) != self._expected:
            return None
        ids = [*self._first(words), *map(neg, self._only_freed(words))]
        if (
            self._uses(words) != self._used(ids)
            or any(map(add, self._frees(words), self._freed(ids)))
            or len(set(ids)) < len(ids)
            or min(ids) <= 0
        ):
            return None
        return ids

    def floats(self, words: list[int]) -> tuple[float, ...]:
        """The value of each of `numbers`."""
        return self._as_floats(self._as_words(*self._floats(words)))


class Stretch:
    """Applies records that match its pattern, all or none."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.ops, self.misses = len(records), 0
        self.outline = outline(records)
        self._pattern = pattern = Pattern(records)
        self.length, names = pattern.length, pattern.names
        self._device = device = records[0].plan.device
        steps = [record.step for record in records if record.step]
        self._load = Load(steps)

        freed = {name for record in records for name in record.frees}
        used = {word for record in records for word in record.words if type(word) is Name}
        old = [n for n, name in enumerate(names) if name.handle and name in used]
        new = [n for n, name in enumerate(names) if not name.handle]
        self._old, self._new = picker(old), picker(new)
        self._gone = picker([n for n, name in enumerate(names) if name.handle and name in freed])
        inputs = [names[n].value for n in old]
        self._written = picker([inputs.index(step.changes) for step in steps if step.changes])
        self._specs = [value.spec for value in inputs]
        live = {n: names[n].value for n in new if names[n] not in freed}
        kept: list[Value] = [*{v.root: None for v in live.values() if v.root not in inputs}]
        self._kept = [value.spec for value in kept]
        self._kept_bytes = sum(spec.nbytes for spec in self._kept)
        roots = [*inputs, *kept]
        self._live = [
            (n, roots.index(value.root), value.spec, value.offset if value.base else None)
            for n, value in live.items()
        ]
        lay_out = partial(Launches, device, inputs, pattern.numbers, kept=kept)
        self.launches = lay_out(steps)
        if device.kind == "cpu" and (flat := flattened(steps, kept)):
            if (launches := lay_out(flat)).peak <= peak_alone(records):
                self.launches = launches
        self._load.size = self.launches.size
        self._hits = 0
        self._fused = (
            None if device.kind == "cpu" else lambda: lay_out(grouped(steps, kept, device))
        )
        pattern.names, pattern.numbers = [], []  # whose handles would keep storages

    def apply(self, scene: Scene, code: list[int], start: int, cause: Cause) -> bool:
        """Do what the records at `start` say. If this is false, no tensor has changed."""
        words, tensors, device = code[start : start + self.length], scene.tensors, self._device
        if (ids := self._pattern.ids(words)) is None:
            return False
        new = self._new(ids)
        if not (tensors.keys().isdisjoint(new) and scene.snapshots.keys().isdisjoint(new)):
            return False
        try:
            inputs = [*map(tensors.__getitem__, self._old(ids))]
            gone = [*map(tensors.__getitem__, gone_ids := self._gone(ids))]
        except KeyError:
            return False
        backlog = scene.backlog
        if backlog.launches:
            backlog.make_room(self._load)
        unlocked = self._load.large or bool(backlog.launches)
        waits = unlocked and self._load.may_wait
        arrays = []
        for handle, spec in zip(inputs, self._specs):  # noqa: B905
            storage = handle.storage
            if (
                handle.spec is not spec
                or storage.home is not device
                or (unlocked and storage.named)
            ):
                return False
            buffer, offset = storage.buffers[device], handle.offset
            arrays.append(buffer if offset is None else device.view(buffer, spec, offset))
        launches = self.launches  # read once, since another thread may replace it
        cells = launches.cells(arrays, inputs, self._pattern.floats(words))
        made = self._launch(scene, launches, cells, inputs, cause, waits)
        if made is None:
            return False
        if self._fused is not None:
            self._hits += 1
            if self._hits >= FUSED_AFTER and _compiling.acquire(blocking=False):
                threading.Thread(target=self._fuse, name="compile", daemon=True).start()

        roots = inputs + made
        for number, root, spec, inside in self._live:
            base = roots[root]
            offset = None if inside is None else (base.offset or 0) + inside
            tensors[ids[number]] = Handle(base.storage, spec, offset)
        for handle in made:
            handle.storage.refs -= 1
        for id_, handle in zip(gone_ids, gone):  # noqa: B905
            del tensors[id_]
            if waits and handle.storage.refs == 1:
                backlog.before_freeing(handle.storage.spec.nbytes)
            handle.storage.drop()
        return True

    def _launch(
        self,
        scene: Scene,
        launches: Launches,
        cells: list[Any],
        inputs: list[Handle],
        cause: Cause,
        waits: bool,
    ) -> list[Handle] | None:
        """A handle to each storage that the stretch keeps; None if nothing has changed."""
        account, unneeded = scene.account, launches.peak
        try:
            account.charge(self._device, launches.peak)
        except AllocationError:
            return None
        try:
            if waits:
                fill, buffers = launches.for_later(cells)
            elif self._load.large:
                buffers = scene.backlog.run_now(launches.run, cells)
            else:
                buffers = launches.run(cells)
            unneeded -= self._kept_bytes
        except Exception as exception:  # noqa: BLE001 (stored here, or met by the interpreter)
            self.misses = MOST_MISSES
            if not cells[launches.has_written]:
                return None
            made = [Handle(Storage(spec, account), spec) for spec in self._kept]
            scene.fail(exception, cause, [x.storage for x in (*made, *self._written(inputs))])
            return made
        finally:
            account.refund(self._device, unneeded)
        made = [
            Handle(Storage(spec, account, buffer), spec)
            for spec, buffer in zip(self._kept, buffers)  # noqa: B905
        ]
        if waits:
            launch = fill, (cells,), made, self._written(inputs)
            scene.backlog.add(launch, self._load, cause, inputs)
        return made

    def _fuse(self) -> None:
        """Change to launches that give the same bits in fewer kernels. Compiling takes a while."""
        fused, self._fused = self._fused, None
        try:
            if fused and (launches := fused()).peak <= self.launches.peak:
                self.launches = launches
        except Exception:
            log.exception("a stretch stays unfused")
        finally:
            _compiling.release()


def outline(records: Sequence[Record]) -> list[Any]:
    """For each record, something that is equal where two runs of records have matched so far."""
    numbers: dict[Name, int] = {}

    def plain(word: Any) -> Any:
        if type(word) is Name:
            return (numbers.setdefault(word, len(numbers)),)
        return word if type(word) is int else None

    return [(each.plan, [*map(plain, each.words)], [*map(plain, each.frees)]) for each in records]
