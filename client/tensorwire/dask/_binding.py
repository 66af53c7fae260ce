"""One worker's session: running its tasks there, handing out its chunks, and closing with it.

Once the server is gone, nothing may fail for that reason. A task is rescheduled, and whoever asks
for a chunk sees a broken connection. Those are the two things that Dask recovers from.
"""

# mypy: allow-untyped-calls

from __future__ import annotations

import asyncio
import logging
import threading
from typing import Any

import numpy as np
from distributed import Reschedule, Worker, WorkerPlugin
from distributed.comm.core import Comm, CommClosedError
from distributed.protocol.serialize import to_serialize
from tornado.ioloop import PeriodicCallback

import tensorwire as tw
from tensorwire._interop.pickling import Unpickled
from tensorwire.dask._meta import Meta
from tensorwire.dask._nested import found, replaced
from tensorwire.dask._store import Store
from tensorwire_api import errors

_WATCH_MILLISECONDS = 50

_log = logging.getLogger("distributed.worker.tensorwire")  # so that it is in the worker's log
_bound = threading.Event()  # whether this process has a bound worker


class Binding(WorkerPlugin):
    """A plugin of its own, so that replacing or removing the user's does not lose the chunks."""

    name = "tensorwire-session"

    def __init__(self, session: tw.Session) -> None:
        self.session = session
        self._loss: errors.Error | None = None

    def setup(self, worker: Worker) -> None:
        self._worker = worker
        worker.memory_manager.data = worker.state.data = Store(worker.data)
        worker.handlers["get_data"] = self._get_data
        self._watch = PeriodicCallback(self._close_if_lost, _WATCH_MILLISECONDS)
        self._watch.start()
        _bound.set()
        _log.info("Chunks are on the tensorwire server at %s", self.session.address)

    async def teardown(self, worker: Worker) -> None:
        self._watch.stop()
        _bound.clear()
        await asyncio.to_thread(self.session._leave)

    def transition(self, key: Any, start: str, finish: str, **kwargs: Any) -> None:
        """Wrap a task that is about to run in one of the worker's threads."""
        task: Any = self._worker.state.tasks.get(key)
        if finish != "executing" or isinstance(task.run_spec, _Task) or task.run_spec.is_coro:
            return
        if task.annotations.get("executor", "default") != "default":
            return  # which may be another process
        task.run_spec = _Task(task.run_spec, self)

    def is_lost(self) -> bool:
        """Whether the session is gone, after something has failed. This may wait for the server."""
        try:
            self.session._ask()
        except errors.Error as answer:
            self._loss = answer
        return self._loss is not None

    async def _close_if_lost(self) -> None:
        if loss := self._loss or self.session._link.failure:
            self._watch.stop()
            _log.error("Closing, since the server at %s is lost: %s", self.session.address, loss)
            # This closes the nanny too, which would only restart a worker that has no server.
            await self._worker.close(reason="tensorwire-server-lost")

    async def _get_data(
        self, comm: Comm, keys: Any, who: str | None = None, serializers: Any = None
    ) -> Any:
        sender: Any = _Sender(comm, self)
        return await self._worker.get_data(sender, keys, who, serializers)


class _Task:
    """A task that ends only when its result has been computed, and so fails if that has."""

    def __init__(self, task: Any, binding: Binding) -> None:
        self._task, self._binding = task, binding

    def __getattr__(self, name: str) -> Any:
        return getattr(self._task, name)

    def __repr__(self) -> str:
        return repr(self._task)

    def __call__(self, inputs: dict[Any, Any]) -> Any:
        try:
            result = replaced(self._task(inputs), Meta, np.asarray)  # a scalar, or no elements
            result = replaced(result, tw.Array, lambda x: _compact(x, inputs))
            if arrays := [x for x in found(result, tw.Array) if x._placed]:
                tw.synchronize(*arrays)
        except Exception:
            if self._binding.is_lost():  # whatever error a library has made of that
                raise Reschedule from None
            raise
        return result


def _compact(x: tw.Array, inputs: dict[Any, Any]) -> tw.Array:
    """A copy of a view that may keep a much larger storage alive, as Dask makes of NumPy's."""
    if not x._placed or x._named is None or x._named[0] or not all(x.strides):
        return x
    sharers = [each for each in found(inputs, tw.Array) if each._placed and each._named is x._named]
    return x if any(each.size < 2 * x.size for each in sharers) else x.copy()


class _Sender:
    """A connection that downloads a reply's chunks first, away from the worker's event loop."""

    def __init__(self, comm: Comm, binding: Binding) -> None:
        self._comm, self._binding = comm, binding

    def __getattr__(self, name: str) -> Any:
        return getattr(self._comm, name)

    async def write(self, message: dict[str, Any], **options: Any) -> Any:
        values = {key: each.data for key, each in message["data"].items()}
        if found(values, tw.Array):
            values = await asyncio.to_thread(self._downloaded, values)
            message = message | {"data": {k: to_serialize(v) for k, v in values.items()}}
        return await self._comm.write(message, **options)

    def _downloaded(self, values: dict[Any, Any]) -> Any:
        try:
            return replaced(values, tw.Array, _Parcel)
        except errors.Error as error:
            if self._binding.is_lost():
                raise CommClosedError(f"the chunks went with their server: {error}") from None
            raise


class _Parcel:
    """A chunk on its way. It arrives as ours at a bound worker, and as NumPy's anywhere else."""

    def __init__(self, x: tw.Array) -> None:
        self._values = x.numpy()

    def __sizeof__(self) -> int:
        return self._values.nbytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._values,)


def _unpack(values: Any) -> Any:
    return Unpickled(values, "") if _bound.is_set() else values
