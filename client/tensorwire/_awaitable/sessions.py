"""Connecting, and the awaitable methods of `Session`."""

from __future__ import annotations

import _thread
import asyncio
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from functools import partial
from types import TracebackType
from typing import Any, Self, cast

from tensorwire._awaitable.running import PROCESS, run
from tensorwire._core.array import Array
from tensorwire._session.connect import adopted, open_session
from tensorwire._session.device import Device
from tensorwire._session.extension import extends
from tensorwire._session.pending import THREAD
from tensorwire._session.session import Session
from tensorwire._session.threads import Threads
from tensorwire._session.transport.channel import File
from tensorwire._session.unheard import tell


async def connect_async(
    address: str | None = None,
    *,
    token: str | None = None,
    tls_ca: File | None = None,
    tls_cert: File | None = None,
    tls_key: File | None = None,
    timeout: float | None = None,
    eager: bool = False,
) -> Session:
    """`connect`, for a coroutine. If this is cancelled, no session stays open."""
    opening = partial(open_session, address, token, tls_ca, tls_cert, tls_key, timeout, eager)
    return adopted(await PROCESS.connecting.run(opening, _close_unwanted))


def _close_unwanted(outcome: Future[Session]) -> None:
    if outcome.exception() is None:
        _thread.start_new_thread(outcome.result()._leave, ())


async def _closing(close: Callable[[], None]) -> None:
    """In a new thread, since all of the session's own may be waiting for what this is to end."""

    def tell_of_error(outcome: Future[None]) -> None:
        if (error := outcome.exception()) is not None:
            tell(f"a session has closed with an error that nobody awaited: {error}")

    await Threads(1).run(close, tell_of_error)


@extends(Session)
class Awaitables:
    """The methods of `Session` that a coroutine awaits."""

    async def drain(self: Any) -> None:
        """Wait until the queue has room, so that the ops after this do not block the event loop.

        The room is enough for about 2,000 ops and 2 MiB of small uploads, up to the next `await`.
        """
        THREAD.awaits = True
        await asyncio.sleep(0)  # or a coroutine that never has to wait would keep the loop
        self._require_usable()
        await self._link.drain(self._timeout)
        self._require_usable()

    async def close_async(self: Any) -> None:
        """`close`, for a coroutine. If this is cancelled, the closing goes on."""
        await _closing(self.close)

    async def __aenter__(self) -> Self:
        cast(Session, self).__enter__()
        return self

    async def __aexit__(
        self: Any, kind: type[BaseException] | None, _: object, traceback: TracebackType | None
    ) -> None:
        if kind is not None and issubclass(kind, asyncio.CancelledError):
            kind = KeyboardInterrupt  # which likewise drops what is queued
        await _closing(partial(self.__exit__, kind, None, None))

    async def names_async(self: Any) -> list[str]:
        """`names`, for a coroutine."""
        return await run(self, Session.names, self)

    async def files_async(self: Any) -> list[str]:
        """`files`, for a coroutine."""
        return await run(self, Session.files, self)

    async def delete_file_async(self: Any, path: File) -> None:
        """`delete_file`, for a coroutine."""
        await run(self, self.delete_file, path)

    async def load_async(
        self: Any,
        path: File,
        *,
        device: Device | str | None = None,
        keys: Iterable[str] | None = None,
    ) -> Any:
        """`load`, for a coroutine."""
        return await run(self, self.load, path, device=device, keys=keys)

    async def save_async(
        self: Any, path: File, x: Array | Mapping[str, Array], *, replace: bool = False
    ) -> None:
        """`save`, for a coroutine."""
        await run(self, self.save, path, x, replace=replace)
