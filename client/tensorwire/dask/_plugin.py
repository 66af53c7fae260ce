"""The plugin that users register: which server each worker gets, and with what credentials."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from distributed import Worker, WorkerPlugin
from distributed.worker import WORKER_ANY_RUNNING

import tensorwire as tw
from tensorwire._session.transport.channel import Credentials, File
from tensorwire.dask._binding import Binding
from tensorwire_api import errors
from tensorwire_api.wire.addresses import parse_address


class Plugin(WorkerPlugin):
    """Binds each worker to a server, which then holds and computes that worker's chunks.

    Pass it to `distributed.Client.register_plugin`. A worker stays bound until it closes, and it
    closes when its session is lost.

    Args:
        addresses: A list, whose servers are dealt to the workers by the number that ends a worker's
            name; a dict from workers' names to addresses; or one address for all. By default each
            worker takes its own `TENSORWIRE_ADDRESS`.
        token: As in `tensorwire.connect`. It reaches the workers through the scheduler, so prefer
            their own `TENSORWIRE_TOKEN` unless Dask's connections are encrypted.
        tls_ca: As in `tensorwire.connect`: a path on the workers.
        tls_cert: The same.
        tls_key: The same.
    """

    name = "tensorwire"

    def __init__(
        self,
        addresses: str | Sequence[str] | Mapping[Any, str] | None = None,
        *,
        token: str | None = None,
        tls_ca: File | None = None,
        tls_cert: File | None = None,
        tls_key: File | None = None,
    ) -> None:
        self._addresses: list[str] | dict[str, str] | None = None
        if isinstance(addresses, Mapping):
            self._addresses = {str(name): _checked(each) for name, each in addresses.items()}
        elif addresses is not None:
            several = isinstance(addresses, Sequence) and not isinstance(addresses, str)
            self._addresses = [*map(_checked, addresses if several else [addresses])]
        if addresses is not None and not self._addresses:
            raise errors.InvalidValueError("Plugin: addresses is empty")
        self._credentials = Credentials(token, tls_ca, tls_cert, tls_key)
        self._credentials.header()  # so that a token which cannot be one is refused here

    async def setup(self, worker: Worker) -> None:
        """Dask calls this on each worker, now and whenever one joins."""
        joining = not worker.periodic_callbacks["heartbeat"].is_running()
        try:
            await self._bind(worker)
        except errors.Error:
            # Dask tells the registering client, but lets a worker that joins later go on unbound.
            if joining:
                worker.loop.add_callback(worker.close, reason="tensorwire-cannot-connect")
            raise

    async def _bind(self, worker: Worker) -> None:
        address = self._address_of(worker)
        bound = worker.plugins.get(Binding.name)
        if not isinstance(bound, Binding):
            if any(each.status in WORKER_ANY_RUNNING for each in {*Worker._instances} - {worker}):
                raise errors.PreconditionError(
                    "a process has one default session, so each worker needs a process of its own"
                )
            session = await asyncio.to_thread(tw.connect, address, **vars(self._credentials))
            await worker.plugin_add(Binding(session), catch_errors=False)
        elif bound.session.address != str(parse_address(address)):
            raise errors.PreconditionError(
                "worker {worker} has its chunks on {address}; restart the workers to move it",
                worker=worker.name,
                address=bound.session.address,
            )

    def _address_of(self, worker: Worker) -> str:
        given, name = self._addresses, str(worker.name)
        if given is None:
            found, hint = os.environ.get("TENSORWIRE_ADDRESS"), "set its TENSORWIRE_ADDRESS"
        elif isinstance(given, dict):
            found, hint = given.get(name), "add its name to the addresses"
        elif len(given) == 1:
            return given[0]
        else:
            # A worker with no name goes by its address, whose port is no number of its own.
            number = None if "://" in name else re.search(r"\d+$", name)
            found = given[int(number[0]) % len(given)] if number else None
            hint = "end its name with a number, which picks from the list"
        if not found:
            raise errors.PreconditionError(
                "worker {worker} has no server: {hint}", worker=name, hint=hint
            )
        return found


def _checked(address: object) -> str:
    if not isinstance(address, str):
        raise errors.SignatureError("Plugin: an address is a {type}", type=type(address).__name__)
    parse_address(address)
    return address
