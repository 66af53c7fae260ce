"""An identity's named tensors. The caller holds the server's lock.

A call takes effect at one moment: when it ends, under the lock. One that steps out of the lock
before that first *reserves* the names that it uses and binds, so that they mean the same
throughout. Like a claim, a reservation joins the line for all its names at once, and waits only for
earlier ones that conflict with it. One whose caller has left binds nothing, so nobody waits for it.

Each binding has a *version*, on which a call can depend. They start at a random number, so that one
from before a restart matches nothing.
"""

from __future__ import annotations

import re
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, takewhile
from types import MappingProxyType
from typing import Any, TypeAlias

from tensorwire_api import errors, limits
from tensorwire_server import interrupts
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.fair_lock import FairLock
from tensorwire_server.memory.storage import Handle, Storage

NAME = re.compile(r"(?!(?:NaN|Infinity)\Z)[A-Za-z_][\w./-]*")

#: By name, the version that it must have, or 0 if it must not be in use.
Versions: TypeAlias = Mapping[str, int]
_ANY: Versions = MappingProxyType({})


def version_in(request: Any) -> Versions:
    """The condition of a request that has a `name` and an `if_version`."""
    return {request.name: request.if_version} if request.HasField("if_version") else _ANY


def versions_in(request: Any) -> Versions:
    """The conditions of a request that has `if_versions`."""
    limits.RESULTS.check(len(request.if_versions))
    versions = dict(request.if_versions)
    require_valid([*versions])
    return versions


def require_valid(names: Sequence[str], kind: str = "tensor") -> None:
    """Check that these are names, and are all different. This needs no lock."""
    for name in names:
        limits.NAME_LENGTH.check(len(name))
        if not NAME.fullmatch(name):
            raise errors.InvalidValueError(
                f"'{{name}}' is not a {kind} name: start with a letter or _, go on with letters, "
                "digits and _ . / -, and avoid NaN and Infinity",
                name=name,
            )
    if len(set(names)) < len(names):
        raise errors.InvalidValueError("the names {names} are not all different", names=names)


@dataclass(eq=False, slots=True)
class _Reservation:
    uses: frozenset[str]
    binds: frozenset[str]
    check: interrupts.Check

    def holds_up(self, later: _Reservation) -> bool:
        apart = self.binds.isdisjoint(later.binds) and self.binds.isdisjoint(later.uses)
        if apart and self.uses.isdisjoint(later.binds):
            return False
        try:
            self.check()
        except errors.Error:
            return False
        return True


class Names:
    """The table of names. Each handle in it is the name's own."""

    def __init__(self, lock: FairLock, account: Account) -> None:
        self.tensors: dict[str, Handle] = {}
        self._lock, self._account = lock, account
        self._line: list[_Reservation] = []
        self._versions = count(1 + secrets.randbits(52))  # which a JavaScript number still holds

    @contextmanager
    def reserved(self, uses: Collection[str] = (), binds: Collection[str] = ()) -> Iterator[None]:
        """A context in which no other thread binds or deletes these names, or uses `binds`."""
        own = _Reservation(frozenset(uses), frozenset(binds), interrupts.THREAD.check)

        def is_clear() -> bool:
            return not any(x.holds_up(own) for x in takewhile(lambda x: x is not own, self._line))

        self._line.append(own)
        try:
            self._lock.wait_until(is_clear)
            own.check()
            yield
        finally:
            self._line.remove(own)
            if self._line:
                self._lock.notify()

    def find(self, name: str) -> Handle:
        """The tensor of that name."""
        if name not in self.tensors:
            raise self._lock.outside(self.missing, name)
        return self.tensors[name]

    def of(self, storages: Sequence[Storage]) -> list[str]:
        """For each, a name that it has, or else the last that it had, or "". This needs no lock."""
        found = {each: each.sharing.name if each.sharing else "" for each in storages}
        outdated = {
            storage
            for storage, name in found.items()
            if name and not storage.is_replaced
            if getattr(self.tensors.get(name), "storage", None) is not storage
        }
        if outdated:  # they have lost their latest name, and kept an earlier one
            bound = self.tensors.copy().items()
            found.update((x.storage, name) for name, x in bound if x.storage in outdated)
        return [*found.values()]

    def missing(self, name: str) -> errors.Error:
        """The error for a name that is not bound. It takes long to make, and needs no lock."""
        return errors.not_found("tensor", name, self.tensors)

    def require_versions(self, versions: Versions) -> None:
        """Raise `ConflictError` unless each name has that version. This needs no lock."""
        for name, expected in versions.items():
            handle = self.tensors.get(name)
            if (found := handle.stamp if handle else 0) != expected:
                raise errors.ConflictError(
                    "'{name}' has version {version}, and not {expected}"
                    + " (0 stands for a name that is not in use)" * (not (found and expected))
                    + "; get it again, and redo the change",
                    name=name,
                    version=found,
                    expected=expected,
                )

    def require_free(self, names: Sequence[str], replace: bool, versions: Versions = _ANY) -> None:
        """Check that all these valid names could be bound now."""
        self.require_versions(versions)
        taken = [*filter(self.tensors.__contains__, names)]
        if not replace and (first := next((x for x in taken if x not in versions), None)):
            raise errors.AlreadyExistsError(
                "a tensor is already named '{name}'; set replace to bind it anew", name=first
            )
        if added := len(names) - len(taken):
            limits.TENSORS.check(self._account.tensors + added)

    def bind(
        self,
        names: Sequence[str],
        handles: Sequence[Handle],
        replace: bool,
        versions: Versions = _ANY,
    ) -> None:
        """Give each handle to a reserved name. If this raises, all the handles are dropped."""
        try:
            interrupts.THREAD.check()
            self.require_free(names, replace, versions)
        except errors.Error:
            for handle in handles:
                handle.storage.drop()
            raise
        for name, handle in zip(names, handles, strict=True):
            sharing, handle.stamp = handle.storage.share(), next(self._versions)
            sharing.name, sharing.names = name, sharing.names + 1
            # In one step, since a reader that has no lock must never find the name gone.
            old, self.tensors[name] = self.tensors.get(name), handle
            self._account.tensors += 1
            if old is not None:
                self._release(old)

    def assign(
        self,
        name: str,
        handle: Handle,
        replace: bool,
        versions: Versions = _ANY,
        replacing: Storage | None = None,
    ) -> Handle:
        """Check a name, wait for it, bind it, and give its handle.

        This takes over `handle`, whatever happens. With `replacing`, the name must view that.
        """
        try:
            require_valid([name])
            with self.reserved(binds=[name]):
                if replacing is not None:
                    self._require_storage(name, replacing)
                self.bind([name], [own := handle.another()], replace or bool(replacing), versions)
                return own
        finally:
            handle.storage.drop()

    def _require_storage(self, name: str, expected: Storage) -> None:
        found = self.tensors.get(name)
        if found is None or found.storage is not expected:
            raise errors.ConflictError(
                "'{name}' "
                + ("is bound to another tensor than" if found else "is not in use, so it is not")
                + " the one to be replaced; look it up again, and redo the change",
                name=name,
            )

    def delete(self, name: str, versions: Versions = _ANY) -> None:
        """Wait for a name, and remove it."""
        with self.reserved(binds=[name]):
            self.require_versions(versions)
            self.find(name)
            self._remove(name)

    def delete_all(self) -> int:
        """Remove the names that there are now, one after another, and say how many there were."""
        removed = 0
        for name in self._lock.paced(list(self.tensors)):
            with self.reserved(binds=[name]):
                if name in self.tensors:
                    self._remove(name)
                    removed += 1
        return removed

    def _remove(self, name: str) -> None:
        self._release(self.tensors.pop(name))

    def _release(self, handle: Handle) -> None:
        handle.storage.share().names -= 1
        handle.storage.drop()
        self._account.tensors -= 1
