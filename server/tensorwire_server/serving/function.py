"""A published function: from a call's arguments to its results, through its line.

An argument or a result is a NumPy array if it travels inline, and otherwise a tensor. The rows of a
batch are put together and taken apart on the host, so that calls of either kind can share one.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

import numpy as np

from tensorwire_api import errors, limits
from tensorwire_api.schema.forms import SMALL_WORK
from tensorwire_api.schema.interning import layout_of
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.chunks import as_bytes
from tensorwire_server import interrupts
from tensorwire_server.backends.base import Device, NDArray
from tensorwire_server.backends.cpu import CORES
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.storage import Handle, Snapshot, Storage
from tensorwire_server.runtime import Engine
from tensorwire_server.runtime.functions import check_inputs
from tensorwire_server.serving.line import Batch, Line, Ticket
from tensorwire_server.serving.signature import Signature
from tensorwire_server.serving.variants import Variant

Value: TypeAlias = "Handle | np.ndarray[Any, Any]"

_COUNTERS_A_CALL = 2**20  # more than a function has nodes, so no two calls share a draw
# How long a run goes on after a caller has left. Stopping marks what it writes, or costs the other
# rows of its batch their work, so it is for runs that may never end.
_GRACE_SECONDS, _WRITERS_GRACE_SECONDS = 1.0, 10.0


class Published:
    """It shares the storages that it closes over, and holds its nodes, until `release`."""

    def __init__(
        self,
        engine: Engine,
        account: Account,
        header: pb.FunctionHeader,
        variants: Sequence[Variant],
        first_counter: int = 0,
    ) -> None:
        """Checks and compiles it. The caller holds the lock, and keeps its own handles."""
        self.header = pb.FunctionHeader.FromString(header.SerializeToString())
        self.signature = signature = Signature(header, [each.defined for each in variants])
        self.persisted = False
        self.on_run: Callable[[int], None] = lambda rows: None
        self._engine, self._account = engine, account
        self._counters = itertools.count(first_counter, _COUNTERS_A_CALL)
        count = len(signature.parameters)
        self._writes_state = any(n >= count for x in variants for n in x.defined.written)
        if self._writes_state and signature.batched:
            raise errors.InvalidValueError(
                "a batched function may not write to an array that it closes over, since calls are "
                "merged and padded; publish it with batched=False"
            )
        width = 1 if signature.batched or self._writes_state else max(CORES, 2)
        self._line = Line(signature.rows or [1], width)
        specs = [*signature.parameters.values(), *signature.results.values()]
        self.device: Device = specs[0].device if specs else engine.device(None)
        nodes = sum(each.defined.nodes for each in variants)
        limits.IDENTITY_NODES.check(account.nodes + nodes)
        self.variants = [
            x._replace(closed_over=[h.another() for h in x.closed_over]) for x in variants
        ]
        account.nodes += nodes
        try:
            for each in self.variants:
                self._prepare(each)
        except BaseException:
            self.release()
            raise

    def _prepare(self, variant: Variant) -> None:
        function, count = variant.defined.function, len(self.signature.parameters)
        counts = count + len(variant.closed_over), len(variant.seeds)
        if (
            counts != (len(function.inputs), function.generators)
            or min(variant.seeds, default=0) < 0
        ):
            raise errors.SignatureError("the tensors and seeds do not match the function's inputs")
        empty = [Handle(Storage(x.spec, self._account), x.spec) for x in function.inputs[:count]]
        check_inputs(variant.defined, [*empty, *variant.closed_over])
        for each in variant.closed_over:
            each.storage.share()
        variant.compile(self._engine, self._account, empty)  # so that no caller waits for that

    def release(self) -> None:
        """Give back its memory and its nodes. The caller holds the lock."""
        variants, self.variants = self.variants, []
        for variant in variants:
            self._account.nodes -= variant.defined.nodes
            for handle in variant.closed_over:
                handle.storage.drop()

    def call(self, arguments: Sequence[Value], rows: int, kept: Collection[str]) -> list[Value]:
        """The results for arguments that fit. The caller does not hold the lock.

        Those that are named in `kept` are new tensors, which are the caller's. The rest are arrays.
        """
        inline = sum(each.nbytes for each in arguments if isinstance(each, np.ndarray))
        if not self.signature.batched:
            ticket = Ticket(1, inline, arguments, kept)
            self._line.pass_through(ticket, self._run_whole)
            return ticket.results  # type: ignore[no-any-return]
        if not kept and not any(isinstance(each, Handle) for each in arguments):
            results: list[Value] = [self._on_host(x, rows) for x in self.signature.results.values()]
            self._line.pass_through(Ticket(rows, inline, arguments, results), self._run_rows)
            return results
        with self._engine.lock, ExitStack() as stack:
            sources = [self._source(each, stack) for each in arguments]
            results = [
                self._on_device(spec, rows, stack) if name in kept else self._on_host(spec, rows)
                for name, spec in self.signature.results.items()
            ]
            ticket = Ticket(rows, inline, sources, results)
            self._engine.lock.outside(self._line.pass_through, ticket, self._run_rows)
            return [each.another() if isinstance(each, Handle) else each for each in results]

    def _source(self, argument: Value, stack: ExitStack) -> Any:
        if isinstance(argument, np.ndarray):
            return argument
        snapshot = self._engine.copies.snapshot(argument)
        stack.callback(snapshot.drop)
        return snapshot

    def _on_host(self, result: Tensor, rows: int) -> NDArray:
        return np.empty(self.signature.shape_of(result, rows), result.dtype)

    def _on_device(self, result: Tensor, rows: int, stack: ExitStack) -> Handle:
        spec = self._engine.intern(
            Tensor(self.signature.shape_of(result, rows), result.dtype), result.device
        )
        with self._engine.copies.allocating(self._account, spec.device, spec) as buffer:
            handle = Handle(Storage(spec, self._account, buffer), spec)
        stack.callback(handle.storage.drop)
        return handle

    def _run_whole(self, batch: Batch) -> None:
        ((ticket, _),), (variant,) = batch.parts, self.variants
        with self._running(batch), self._engine.lock, ExitStack() as stack:
            handles, inputs = [], [*ticket.arguments, *variant.closed_over]
            written = {getattr(inputs[place], "storage", None) for place in variant.defined.written}
            for name, given in zip(self.signature.parameters, ticket.arguments, strict=True):
                with self.signature.reading(name) as spec:
                    handles.append(self._laid_out(given, spec, written))
                stack.callback(handles[-1].storage.drop)
            results = self._evaluate(variant, handles, stack)
            pairs = list(zip(self.signature.results, results, strict=True))
            fetched = {name: self._fetch(x) for name, x in pairs if name not in ticket.results}
            ticket.results = [
                fetched[name] if name in fetched else x.another() for name, x in pairs
            ]

    def _laid_out(self, argument: Value, spec: Tensor, written: Collection[Any]) -> Handle:
        """A tensor with just the parameter's layout: the argument itself, or else a copy."""
        if isinstance(argument, Handle):
            if layout_of(argument.spec) == layout_of(spec):
                return argument.another()
            if argument.storage in written:
                raise errors.InvalidValueError(
                    "the function writes its memory, so it must be writable and C-contiguous, on "
                    "{device}",
                    device=spec.device,
                )
            argument = self._fetch(argument)
        return self._engine.create(self._account, spec, as_bytes(argument))

    def _run_rows(self, batch: Batch) -> None:
        variant = self.variants[self.signature.rows.index(batch.size)]
        with self._running(batch):
            columns = zip(*(_next_rows(*part) for part in batch.parts), strict=True)
            hosts = [_joined(column, batch.size) for column in columns]
            with self._engine.lock, ExitStack() as stack:
                handles = []
                for x, host in zip(variant.defined.function.inputs, hosts, strict=False):
                    handles.append(self._engine.create(self._account, x.spec, as_bytes(host)))
                    stack.callback(handles[-1].storage.drop)
                results = [*map(self._fetch, self._evaluate(variant, handles, stack))]
            start = 0
            for ticket, count in batch.parts:
                for target, result in zip(ticket.results, results, strict=True):
                    _put(result[start : start + count], target, ticket.done)
                start += count

    def _evaluate(
        self, variant: Variant, arguments: list[Handle], stack: ExitStack
    ) -> list[Handle]:
        counter = next(self._counters) % 2**63
        results = variant.run(self._engine, self._account, arguments, counter)
        for each in results:
            stack.callback(each.storage.drop)
        return results

    def _fetch(self, x: Handle) -> NDArray:
        if x.spec.size <= SMALL_WORK:
            return np.ndarray(x.spec.shape, x.spec.dtype, self._engine.copies.read(x))
        snapshot = self._engine.copies.snapshot(x)
        try:
            return self._engine.lock.outside(lambda: np.array(x.spec.device.fetch(snapshot.array)))
        finally:
            snapshot.drop()

    @contextmanager
    def _running(self, batch: Batch) -> Iterator[None]:
        """Makes every failure a typed error, and stops the run a while after a caller has left."""
        writes = not self.signature.batched and self.variants[0].defined.written
        grace = _WRITERS_GRACE_SECONDS if writes else _GRACE_SECONDS
        own, stop_at = interrupts.THREAD.check, None

        def check() -> None:
            nonlocal stop_at
            if stop_at is None:
                if any(ticket.why_gone() for ticket, _ in batch.parts):
                    stop_at = time.monotonic() + grace
            elif time.monotonic() > stop_at:
                raise errors.CancelledError("the call was stopped, since its caller had left")

        self.on_run(sum(count for _, count in batch.parts))
        interrupts.THREAD.check = check
        try:
            yield
        except Exception as exception:  # noqa: BLE001
            error = self._engine.explain(exception)
            if "function" in error.metadata:
                raise errors.reworded(error) from None
            raise errors.reworded(
                error, "{function}: {message}", function=self.signature.name
            ) from None
        finally:
            interrupts.THREAD.check = own


def _next_rows(ticket: Ticket, count: int) -> list[NDArray]:
    rows = slice(ticket.done, ticket.done + count)
    return [
        each.spec.device.fetch(each.array[rows]) if isinstance(each, Snapshot) else each[rows]
        for each in ticket.arguments
    ]


def _joined(parts: Sequence[NDArray], size: int) -> NDArray:
    """Padded with copies of a real row, since zeros could make an op fail or a loop never end."""
    if missing := size - sum(map(len, parts)):
        parts = *parts, np.broadcast_to(parts[0][:1], (missing, *parts[0].shape[1:]))
    return parts[0] if len(parts) == 1 else np.ascontiguousarray(np.concatenate(parts))


def _put(rows: NDArray, target: Value, first: int) -> None:
    if isinstance(target, np.ndarray):
        target[first : first + len(rows)] = rows
    elif rows.size:
        target.spec.device.store(target.array(), first * rows[0].nbytes, as_bytes(rows))
