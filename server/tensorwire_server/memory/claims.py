"""Claims keep an op atomic while it runs outside the server's lock.

A claim joins the line of all its storages at one moment, so the lines agree on the order and
nobody can deadlock. It waits only for earlier claims that conflict with it.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from tensorwire_api.schema.spec import Tensor
from tensorwire_server.memory.fair_lock import FairLock
from tensorwire_server.memory.storage import Storage


class _Tensor(Protocol):
    @property
    def storage(self) -> Storage: ...
    @property
    def spec(self) -> Tensor: ...


class Claim:
    """A context in which no other thread changes these storages, or reads those that change."""

    __slots__ = ("_changes", "_exclusive", "_lock")

    def __init__(self, lock: FairLock, used: Iterable[_Tensor], *changed: Storage) -> None:
        self._lock = lock
        self._changes = changed
        self._exclusive: dict[Storage, bool] = {}
        for handle in used:
            storage = handle.storage
            # Reading a stale copy fills it, and an earlier writer may be about to make it stale.
            may_fill = not storage.current & handle.spec.device.bit
            if storage.claims and not may_fill:
                may_fill = any(storage in earlier._changes for earlier in storage.claims)
            self._exclusive[storage] = may_fill or self._exclusive.get(storage, False)
        for storage in changed:
            self._exclusive[storage] = True

    def __enter__(self) -> None:
        contended = False
        for storage in self._exclusive:
            contended = contended or bool(storage.claims)
            storage.claims += (self,)
            storage.refs += 1
            storage.home = None
        if contended:
            try:
                self._lock.wait_until(self._is_clear)
            except BaseException:
                self.__exit__()
                raise

    def __exit__(self, *_: object) -> None:
        for storage in self._exclusive:
            if len(storage.claims) == 1:
                storage.claims = ()
            else:
                storage.claims = tuple(claim for claim in storage.claims if claim is not self)
                self._lock.notify()
            storage.settle()
            storage.drop()

    def _is_clear(self) -> bool:
        return not any(
            exclusive or earlier._exclusive[storage]
            for storage, exclusive in self._exclusive.items()
            for earlier in storage.claims[: storage.claims.index(self)]
        )
