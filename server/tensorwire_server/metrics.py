"""Prometheus metrics. The server imports this only with --metrics-listen.

A scrape reads totals that the server keeps anyway, and never waits for the server's lock. No label
comes from a request: methods, reasons and devices are the server's own, and identities and the
functions that they have published are capped.
"""

from __future__ import annotations

import logging
import threading
from collections import Counter as Tally
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tensorwire_api import errors
from tensorwire_api.wire.addresses import Address
from tensorwire_server.listening import binding
from tensorwire_server.runtime import Engine
from tensorwire_server.service import SERVICE
from tensorwire_server.sessions.identity import Identity
from tensorwire_server.sessions.registry import Registry
from tensorwire_server.sessions.usage import Observer

if TYPE_CHECKING:
    from tensorwire_server.security.certificates import Certificate

log = logging.getLogger(__name__)

NAMED_IDENTITIES = NAMED_FUNCTIONS = 256
OTHERS = "(others)"
"""The label of every identity and function after the first 256 to be seen."""

_SECONDS = (0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_ROWS = (1, 2, 4, 8, 16, 32, 128, 512)
_SILENT_SECONDS = 10  # after which a connection is dropped, since each holds a thread

_BY_IDENTITY: dict[str, tuple[str, Callable[[Identity], float]]] = {
    "ops_total": ("Ops run, failed ones too.", lambda it: it.usage.ops),
    "busy_seconds_total": ("Time spent on batches and unary ops.", lambda it: it.usage.seconds),
    "received_bytes_total": ("Bytes from callers.", lambda it: it.usage.received),
    "sent_bytes_total": ("Bytes to callers.", lambda it: it.usage.sent),
    "identity_memory_used_bytes": ("Memory held, over all devices.", lambda it: it.account.used),
    "tensors": ("Named tensors, and those of sessions.", lambda it: it.account.tensors),
}


class Metrics(Observer):
    """Counts what it hears of, and serves that with the state of the server."""

    def __init__(self) -> None:
        super().__init__()
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.collectors = prometheus.CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "tensorwire", "registry": self.collectors}
        self._calls = prometheus.Counter(
            "calls", "Calls that have ended.", ["method", "reason"], **ours
        )
        self._errors = prometheus.Counter(
            "errors", "Failed calls, and errors inside sessions.", ["reason"], **ours
        )
        self._call_seconds = prometheus.Histogram(
            "call_duration_seconds", "Time of a call.", ["method"], buckets=_SECONDS, **ours
        )
        self._batch_seconds = prometheus.Histogram(
            "batch_duration_seconds", "Time of a session's batch.", buckets=_SECONDS, **ours
        )
        each = "identity", "function"
        self._function_calls = prometheus.Counter(
            "function_calls", "Calls of a published function.", each, **ours
        )
        self._function_errors = prometheus.Counter(
            "function_errors", "Those that failed.", [*each, "reason"], **ours
        )
        self._function_seconds = prometheus.Histogram(
            "function_duration_seconds", "Time of such a call.", each, buckets=_SECONDS, **ours
        )
        self._function_rows = prometheus.Histogram(
            "function_batch_rows", "Rows of one run, before padding.", each, buckets=_ROWS, **ours
        )
        self._functions: set[tuple[str, ...]] = set()
        # Prometheus sees no increase in a series that starts at 1.
        for method in SERVICE.methods:
            self._calls.labels(method.name, "OK")
        for reason in errors.BY_REASON:
            self._errors.labels(reason)

    def call_ended(self, method: str, reason: str, seconds: float) -> None:
        """Count a call. A session's stream lasts as long as its user likes, so it is not timed."""
        self._calls.labels(method, reason).inc()
        if method != "Session":
            self._call_seconds.labels(method).observe(seconds)

    def batch_ended(self, seconds: float) -> None:
        """Count a batch."""
        self._batch_seconds.observe(seconds)

    def function_called(self, identity: str, name: str, reason: str, seconds: float) -> None:
        """Count a function's call."""
        labels = self._labels(identity, name)
        self._function_calls.labels(*labels).inc()
        self._function_seconds.labels(*labels).observe(seconds)
        if reason != "OK":
            self._function_errors.labels(*labels, reason).inc()

    def function_ran(self, identity: str, name: str, rows: int) -> None:
        """Count a function's run."""
        self._function_rows.labels(*self._labels(identity, name)).observe(rows)

    def _labels(self, *labels: str) -> tuple[str, ...]:
        if len(self._functions) < NAMED_FUNCTIONS:
            self._functions.add(labels)
        return labels if labels in self._functions else (OTHERS, OTHERS)

    def failed(self, error: errors.Error) -> None:
        """Count an error."""
        super().failed(error)
        self._errors.labels(error.reason).inc()

    def serve(self, address: Address, state: State) -> Address:
        """Answer scrapes until the process ends, so through the drain too. Returns the address."""
        self.collectors.register(state)
        prometheus.ProcessCollector(registry=self.collectors)
        with binding(address):
            assert address.port is not None
            http: Any = prometheus.start_http_server(address.port, address.host, self.collectors)[0]
        http.RequestHandlerClass.timeout = _SILENT_SECONDS
        http.handle_error = lambda *_: log.debug("a scrape broke off", exc_info=True)
        return address._replace(port=http.server_port)


class State(Collector):
    """The metrics that are read off the server when it is scraped."""

    def __init__(
        self, engine: Engine, registry: Registry, quota: int | None, certificate: Certificate | None
    ) -> None:
        self._engine, self._registry, self._quota = engine, registry, quota
        self._certificate = certificate
        self._one_scrape = threading.Lock()  # so that many at once take one thread's share of time

    def collect(self) -> list[Metric]:
        """Every family."""
        with self._one_scrape:
            return [*self._of_devices(), *self._of_identities(), *self._of_certificate()]

    def _of_certificate(self) -> Iterator[Metric]:
        if self._certificate is not None:
            expiry = _family("certificate_expiry_timestamp_seconds", "When it stops being valid.")
            expiry.add_metric([], self._certificate.expires.timestamp())
            yield expiry

    def _of_devices(self) -> Iterator[Metric]:
        used = _family("device_memory_used_bytes", "Memory held on a device.", "device")
        limit = _family("device_memory_limit_bytes", "The most that it may hold.", "device")
        cached = _family("device_memory_cached_bytes", "Freed memory kept for reuse.", "device")
        for name, device in self._engine.devices.items():
            used.add_metric([name], device.used)
            limit.add_metric([name], device.limit)
            cached.add_metric([name], device.facts().get("memory_cached", 0))
        yield from (used, limit, cached)

    def _of_identities(self) -> Iterator[Metric]:
        entries = self._registry.entries()  # first, so that their identities are among the next
        labels = {
            identity: identity.name if place < NAMED_IDENTITIES else OTHERS
            for place, identity in enumerate(self._registry.identities())
        }
        for name, (meaning, read) in _BY_IDENTITY.items():
            totals = dict.fromkeys(labels.values(), 0.0)
            for identity, label in labels.items():
                totals[label] += read(identity)
            family = _family(name, meaning, "identity")
            for label, total in totals.items():
                family.add_metric([label], total)
            yield family
        counts = Tally((labels[each.session.identity], each.connected) for each in entries)
        sessions = _family("sessions", "Open sessions.", "identity", "state")
        for label in dict.fromkeys(labels.values()):
            sessions.add_metric([label, "connected"], counts[label, True])
            sessions.add_metric([label, "disconnected"], counts[label, False])
        most = _family("sessions_limit", "The most that may be open.")
        most.add_metric([], self._registry.limit.value)
        quota = _family("identity_memory_limit_bytes", "The quota of each identity.")
        quota.add_metric([], self._quota or float("inf"))
        yield from (sessions, most, quota)


def _family(name: str, meaning: str, *labels: str) -> CounterMetricFamily | GaugeMetricFamily:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    return kind(f"tensorwire_{name}", meaning, labels=labels)
