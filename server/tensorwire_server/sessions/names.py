"""An identity's named tensors. The caller holds the server's lock.

A call takes effect at one moment: when it ends, under the lock. One that steps out of the lock
before that first *reserves* the names that it uses and binds, so that they mean the same
throughout. Like a claim, a reservation joins the line for all its names at once, and waits only for
earlier ones that conflict with it. One whose caller has left binds nothing, so nobody waits for it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile

from tensorwire_api import errors, limits
from tensorwire_server import interrupts
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.fair_lock import FairLock
from tensorwire_server.memory.storage import Handle

NAME = re.compile(r"(?!(?:NaN|Infinity)\Z)[A-Za-z_][\w./-]*")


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

    def missing(self, name: str) -> errors.Error:
        """The error for a name that is not bound. It takes long to make, and needs no lock."""
        return errors.not_found("tensor", name, self.tensors)

    def require_free(self, names: Sequence[str], replace: bool) -> None:
        """Check that all these valid names could be bound now."""
        taken = [*filter(self.tensors.__contains__, names)]
        if taken and not replace:
            raise errors.AlreadyExistsError(
                "a tensor is already named '{name}'; set replace to bind it anew", name=taken[0]
            )
        if added := len(names) - len(taken):
            limits.TENSORS.check(self._account.tensors + added)

    def bind(self, names: Sequence[str], handles: Sequence[Handle], replace: bool) -> None:
        """Give each handle to a reserved name. If this raises, all the handles are dropped."""
        try:
            interrupts.THREAD.check()
            self.require_free(names, replace)
        except errors.Error:
            for handle in handles:
                handle.storage.drop()
            raise
        for name, handle in zip(names, handles, strict=True):
            if name in self.tensors:
                self._remove(name)
            self.tensors[name], handle.storage.named = handle, True
            self._account.tensors += 1

    def assign(self, name: str, handle: Handle, replace: bool) -> None:
        """Check a name, wait for it, and bind it. This takes over the handle, whatever happens."""
        try:
            require_valid([name])
            with self.reserved(binds=[name]):
                self.bind([name], [handle.another()], replace)
        finally:
            handle.storage.drop()

    def delete(self, name: str) -> None:
        """Wait for a name, and remove it."""
        with self.reserved(binds=[name]):
            self.find(name)
            self._remove(name)

    def delete_all(self) -> int:
        """Remove the names that there are now, one after another, and say how many there were."""
        count = 0
        for name in self._lock.paced(list(self.tensors)):
            with self.reserved(binds=[name]):
                if name in self.tensors:
                    self._remove(name)
                    count += 1
        return count

    def _remove(self, name: str) -> None:
        self.tensors.pop(name).storage.drop()
        self._account.tensors -= 1
