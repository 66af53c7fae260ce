"""An identity's published functions, by name.

A call keeps the function that it found, so replacing or deleting one fails no call. Its memory goes
back when the last of those has ended. The file changes first and the name second, so whatever has
been acknowledged is what a restart finds.
"""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from tensorwire_api import errors, limits
from tensorwire_api.v1 import tensor_pb2
from tensorwire_server import interrupts
from tensorwire_server.files.folders import Folders, naming
from tensorwire_server.memory.storage import Storage
from tensorwire_server.runtime import Engine
from tensorwire_server.serving import files
from tensorwire_server.serving.function import Published

_LOOK_SECONDS = 0.05


class _Observer(Protocol):
    def function_called(self, identity: str, name: str, reason: str, seconds: float) -> None: ...
    def function_ran(self, identity: str, name: str, rows: int) -> None: ...


@dataclass(frozen=True)
class Site:
    """What all identities' catalogs share."""

    engine: Engine
    observer: _Observer
    loaded: threading.Event = field(default_factory=threading.Event)
    """Set once the persisted functions have been published again."""


def describe(function: Published) -> tensor_pb2.Function:
    """For a listing."""
    message = function.signature.described()
    message.persisted, message.device = function.persisted, function.device.name
    return message


class Catalog:
    """The caller of a method does not hold the server's lock, unless the method says so."""

    def __init__(self, identity: str, site: Site, folders: Folders) -> None:
        self.functions: dict[str, Published] = {}
        self._identity, self._site, self._folders = identity, site, folders
        self._lock = threading.Lock()
        self._users: Counter[Published] = Counter()  # its name, and each call in progress
        self._one_change = threading.Lock()

    def await_loading(self) -> None:
        """Wait for the persisted functions, unless the thread's work becomes unwanted."""
        while not self._site.loaded.wait(_LOOK_SECONDS):
            interrupts.THREAD.check()

    def find(self, name: str) -> Published:
        """The function of that name now, to describe."""
        self.await_loading()
        if (function := self.functions.get(name)) is None:
            raise errors.not_found("function", name, self.functions)
        return function

    @contextmanager
    def calling(self, name: str) -> Iterator[Published]:
        """The function of that name, kept for the length of one call, which is counted."""
        while True:
            function = self.find(name)
            with self._lock:
                if function in self._users:  # or it has just been replaced
                    self._users[function] += 1
                    break
        began, reason = time.monotonic(), "OK"
        try:
            yield function
        except Exception as exception:
            reason = getattr(exception, "reason", errors.UnknownError.reason)
            raise
        finally:
            self._let_go(function)
            seconds = time.monotonic() - began
            self._site.observer.function_called(self._identity, name, reason, seconds)

    def require_free(self, name: str, replace: bool) -> None:
        """Check that the name could be bound now. It needs no lock of any kind."""
        if name not in self.functions:
            limits.PUBLISHED.check(len(self.functions) + 1, "delete one")
        elif not replace:
            raise errors.AlreadyExistsError(
                "a function is already named '{name}'; set replace to publish it anew", name=name
            )

    def publish(self, function: Published, *, persist: bool, replace: bool) -> None:
        """Give a function its name, and with `persist` its file. This takes it over in any case."""
        name, engine = function.signature.name, self._site.engine
        with self._lock:
            self._users[function] += 1
        try:
            with self._one_change, naming("publish_function", name):
                self.require_free(name, replace)
                if persist:
                    with engine.lock:
                        files.write(engine, self._folders, function, replace=replace)
                else:
                    self._remove_file(name)
                function.persisted = persist
                self.bind(function)
        finally:
            self._let_go(function)

    def bind(self, function: Published) -> None:
        """Give a function its name, with no change to any file."""
        name = function.signature.name
        function.on_run = partial(self._site.observer.function_ran, self._identity, name)
        with self._lock:
            self._users[function] += 1
            old, self.functions[name] = self.functions.get(name), function
        if old is not None:
            self._let_go(old)

    def delete(self, name: str) -> None:
        """Remove a function and its file; or a file of that name that was skipped at start."""
        with self._one_change, naming("delete_function", name):
            if name not in self.functions and self._folders.has_function(name):
                self._folders.delete_function(name)
                return
            self.find(name)
            self._remove_file(name)
            self._let_go(self.functions.pop(name))

    def storages(self) -> Iterator[Storage]:
        """Those that the functions close over. The caller holds the server's lock."""
        for function in list(self.functions.values()):
            yield from (x.storage for variant in function.variants for x in variant.closed_over)

    def _remove_file(self, name: str) -> None:
        """Only a function's own: a file that was skipped at start is left in place."""
        if name in self.functions and self.functions[name].persisted:
            self._folders.delete_function(name)

    def _let_go(self, function: Published) -> None:
        with self._lock:
            self._users[function] -= 1
            if self._users[function]:
                return
            del self._users[function]
        with self._site.engine.lock:
            function.release()
