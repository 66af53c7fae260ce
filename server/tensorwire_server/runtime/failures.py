"""The one rule for an op that fails: its error goes where its effects would have been.

Its results hold the error, and what it would have written is marked. An op that uses either
inherits the same failure, with the op and the place in the client's program where it arose.

The exception is a storage that was published to *keep* its values. A write to it that fails before
it has changed a byte leaves no mark, and its session holds the error until it synchronizes.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from tensorwire_api import dtypes, errors
from tensorwire_api.caches import Cache
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.forms import Sized
from tensorwire_api.schema.spec import Tensor, View
from tensorwire_api.wire.protocol import THREAD_SHIFT
from tensorwire_server import interrupts
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.storage import FailedView, Failure, Handle, Storage, StoredError
from tensorwire_server.runtime.engine import Engine
from tensorwire_server.runtime.plans import Plan, slot_of

_MOST_UNREPORTED, _MOST_SHARED = 1024, 256


class LookupSite(int):
    """The `stamp` of a handle that a lookup has made."""


def _is_looked_up(handle: Handle) -> bool:
    return type(getattr(handle, "stamp", None)) is LookupSite


class Failures:
    """One session's failures. The caller holds the server's lock."""

    def __init__(
        self,
        engine: Engine,
        account: Account,
        session: str,
        on_failure: Callable[[errors.Error], None],
        session_number: int = 0,
    ) -> None:
        """`on_failure` is called with each error as it is first stored."""
        self.engine, self.account, self.on_failure = engine, account, on_failure
        self.unreported: dict[Failure, None] = {}
        """Those that no reply has carried yet, oldest first."""
        self.unmarked: dict[Failure, set[tuple[Storage, Handle | None]]] = {}
        """Those of writes that left no mark, until a wait has reported them: each with its targets,
        and the lookups through which it wrote to them, where that is known."""
        self.latest: Failure | None = None
        """That of the latest op, if it failed."""
        self.named_write: Failure | None = None
        """That of the first write to a named tensor that has failed since this was reset."""
        self.call_site = 0
        """Set while a function runs."""
        self.session, self.session_number = session, session_number
        self._shared: Cache[tuple[str, int, int], Failure] = Cache(_MOST_SHARED)

    def new(self, error: errors.Error, site: int) -> Failure:
        """The failure of the op that is running. Whoever cancels needs no report of that."""
        if isinstance(error, errors.SessionLostError):  # the op is dropped, and marks nothing
            raise error
        # A loop can fail in the same way a million times, and an error takes over a kilobyte.
        key = str(error), site, self.call_site
        origin = self.session, site, self.call_site, self.session_number
        failure = self._shared.get(key) or self._shared.add(key, Failure(error, *origin))
        if not isinstance(error, errors.CancelledError):
            self.on_failure(error)
            if len(self.unreported) < _MOST_UNREPORTED:  # each of these is reported by itself
                failure = Failure(failure.error, *origin)
                self.unreported[failure] = None
        self.latest = failure
        return failure

    def mark(self, written: Handle, failure: Failure, *, untouched: bool) -> None:
        """Mark the target of a write that has failed. `untouched` says that no byte has changed."""
        sharing = written.storage.target.sharing
        kept = untouched and sharing is not None and sharing.keeps
        if not kept:
            written.storage.fail_write(failure)
        if sharing is not None and not isinstance(failure.error, errors.CancelledError):
            self.named_write = self.named_write or failure
        if kept:
            through = written if _is_looked_up(written) else None
            self.unmarked.setdefault(failure, set()).add((written.storage.target, through))
            if len(self.unmarked) > _MOST_UNREPORTED:
                del self.unmarked[next(iter(self.unmarked))]

    def unmarked_for(self, asked: Sequence[Handle]) -> Failure | None:
        """The oldest failure of a write to one of these that left no mark; with none, to any.

        Requests that share a session each have their own lookup, and hear only of their own writes.
        """
        if not asked:
            return next((x for x in self.unmarked if x.error.reason != "CANCELLED"), None)
        storages, own = {x.storage for x in asked}, set(asked)
        open_to_all = {x.storage for x in asked if not _is_looked_up(x)}
        for failure, writes in self.unmarked.items():
            for storage, through in writes:
                if storage in (open_to_all if through else storages) or through in own:
                    return failure
        return None

    def of(self, exception: Exception, site: int, op: Op | None) -> Failure:
        """The failure that an exception stands for: an inherited one, or a new one."""
        if isinstance(exception, StoredError):
            return self._inherit(exception.failure, site)
        return self.new(self.engine.explain(exception, op), site)

    def tensor(self, failure: Failure, spec: Tensor | None = None) -> Handle:
        """A tensor that holds an error instead of data."""
        if spec is None:
            spec = self.engine.intern(Tensor((0,), dtypes.float64), self.engine.device(None))
        storage = Storage(spec, self.account)
        storage.mark(failure)
        return Handle(storage, spec)

    def store(
        self,
        exception: Exception,
        site: int,
        plan: Plan,
        sized: Sized,
        operands: Sequence[Any],
        raised: Exception | None = None,
    ) -> list[Handle]:
        """The results of an op whose plan has raised; or whose kernel, in a graph, has `raised`."""
        # Closing frees the tensors at once, which may be the only reason why the op has failed.
        with contextlib.suppress(errors.CancelledError):
            interrupts.THREAD.check()
        failure = self.of(exception, site, plan.call.op)
        if plan.written is not None:
            if (site ^ (failure.call_site or failure.site)) >> THREAD_SHIFT:
                failure = self.new(failure.error, site)  # the writer's thread must hear of it too
            # Our own checks all come before a write. A library or a device may fail half-way.
            untouched = isinstance(raised or exception, errors.Error | StoredError)
            self.mark(operands[plan.written], failure, untouched=untouched)
            return []
        specs = [sized[0]] if plan.call.single else plan.specs
        return [
            Handle(
                FailedView(spec, self.account, operands[slot_of(result.base)].storage, failure),
                spec,
            )
            if isinstance(result, View)
            else self.tensor(failure, spec)
            for result, spec in zip(plan.call.results, specs, strict=True)
        ]

    def store_unplanned(
        self, exception: Exception, site: int, count: int, operands: Sequence[Any]
    ) -> list[Handle]:
        """The `count` results of an op that its declaration has refused."""
        # An earlier such result has a made-up spec, which is then the real cause of the refusal.
        held = (each.storage.failure for each in operands if type(each) is Handle)
        if isinstance(exception, errors.SessionLostError):
            raise exception
        if inherited := next(filter(None, held), None):
            failure = self._inherit(inherited, site)
        else:
            failure = self.new(self.engine.explain(exception), site)
        return [self.tensor(failure) for _ in range(count)]

    def _inherit(self, failure: Failure, site: int) -> Failure:
        if failure.session != self.session:  # news to this session, which must hear of it too
            return self.new(failure.as_inherited(), site)
        self.latest = failure
        return failure
