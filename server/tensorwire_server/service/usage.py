"""GetUsage: who is using the server.

An identity sees its own sessions and totals. Of the others it learns only what it competes for: the
devices' memory, and the slots for sessions. An operator sees everyone's. Nobody sees a session's
id, or a tensor's name. This never waits for the server's lock, so it answers under any load.
"""

from __future__ import annotations

import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Collection

from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_server.memory.storage import Storage
from tensorwire_server.runtime import Engine
from tensorwire_server.service.calls import Rpc
from tensorwire_server.sessions.messages import describe_devices
from tensorwire_server.sessions.registry import Entry, Registry

_IDENTITIES = 1000
_TENSORS_WEIGHED = 200_000  # for each call, which then takes about 50 ms


class Reports:
    """Answers GetUsage."""

    def __init__(
        self, engine: Engine, registry: Registry, operators: Collection[str], quota: int | None
    ) -> None:
        self._engine, self._registry = engine, registry
        self._operators, self._quota = operators, quota
        self._started = time.monotonic()

    def get(self, rpc: Rpc, request: pb.GetUsageRequest) -> pb.GetUsageResponse:
        """GetUsage."""
        operator, entries = rpc.identity.name in self._operators, self._registry.entries()
        reply = pb.GetUsageResponse(
            identity=rpc.identity.name,
            operator=operator,
            uptime_seconds=time.monotonic() - self._started,
            session_count=len(entries),
            session_limit=self._registry.limit.value,
            quota=self._quota,
            devices=describe_devices(self._engine),
        )
        shown = [each for each in entries if operator or each.session.identity is rpc.identity]
        described, replaced = _described(shown)
        reply.sessions.extend(sorted(described, key=lambda each: each.number))
        sessions = Counter(entry.session.identity for entry in entries)
        for each in heapq.nlargest(
            _IDENTITIES,
            self._registry.identities() if operator else [rpc.identity],
            key=lambda each: (each.account.used, sessions[each], each.usage.ops),
        ):
            reply.identities.add(
                name=each.name,
                sessions=sessions[each],
                named_tensors=len(each.names.tensors),
                memory_used=each.account.used,
                ops=each.usage.ops,
                busy_seconds=each.usage.seconds,
                bytes_received=each.usage.received,
                bytes_sent=each.usage.sent,
                memory_replaced=_held(replaced[each.name]),
            )
        return reply


def _held(storages: set[Storage]) -> int:
    return sum(each.held_bytes for each in storages)


def _described(entries: list[Entry]) -> tuple[list[pb.SessionUsage], dict[str, set[Storage]]]:
    """The sessions, and by identity the storages that they hold and that have lost their names."""
    described, budget = [], _TENSORS_WEIGHED
    replaced: dict[str, set[Storage]] = defaultdict(set)
    for entry in sorted(entries, key=lambda each: each.session.tensor_count):
        session, now = entry.session, time.monotonic()
        budget -= (tensors := session.tensor_count)
        storages = set(session.storages() if budget >= 0 else ())
        nameless = {each for each in storages if each.is_replaced}
        replaced[session.identity.name] |= nameless
        idle = 0 if session.running else max(now - session.active_at, 0)
        described.append(
            pb.SessionUsage(
                number=session.number,
                identity=session.identity.name,
                peer=entry.peer,
                connected=entry.connected,
                age_seconds=now - session.opened_at,
                idle_seconds=idle,
                tensors=tensors,
                memory_used=_held(storages) if budget >= 0 else None,
                memory_replaced=_held(nameless) if budget >= 0 else None,
                ops=session.usage.ops,
                busy_seconds=session.usage.seconds,
                # Ctrl-C can make a client count an op that it never queues.
                queued_ops=session.queued_ops() if idle < 1 or not entry.connected else 0,
            )
        )
    return described, replaced
