"""Puts a server together, runs it, and stops it."""

from __future__ import annotations

import logging
import queue
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from tensorwire_api import errors, limits
from tensorwire_api.wire.addresses import KEEPALIVE, Address
from tensorwire_server import backends, service
from tensorwire_server.backends.base import Device
from tensorwire_server.files import drafts
from tensorwire_server.files.folders import Folders, function_files
from tensorwire_server.interpreter_tuning import Collector
from tensorwire_server.listening import listen
from tensorwire_server.memory.resident import Resident
from tensorwire_server.reflection import add_reflection
from tensorwire_server.runtime import Engine
from tensorwire_server.security import Security
from tensorwire_server.security.reloading import Reloader
from tensorwire_server.service import inference
from tensorwire_server.service.calls import Calls
from tensorwire_server.serving.catalog import Site
from tensorwire_server.sessions import publishing
from tensorwire_server.sessions.identity import Identity
from tensorwire_server.sessions.registry import Registry
from tensorwire_server.sessions.usage import Observer

log = logging.getLogger(__name__)

DRAIN_SECONDS = 20.0  # inside the 30 that Kubernetes waits by default
_IDLE_SECONDS = 1.0
_SWEEP_SECONDS = 2.0  # after which the server starts, and the sweep goes on beside it
_HEALTH_NAMES = ("", service.SERVICE.full_name, inference.SERVICE.full_name)
LIVENESS = "liveness"
"""The health service's name for a probe that must not wait for functions to load."""


@dataclass(frozen=True)
class Settings:
    """The command line's flags."""

    listen: Address
    device: tuple[str, ...]
    memory_limit: int | None
    quota: int | None
    session_grace: float
    max_sessions: int
    sessions_per_identity: int | None
    no_host_staging: bool
    no_fusion: bool
    data_dir: Path | None
    disk_quota: int | None
    token_file: Path | None
    tls_cert: Path | None
    tls_key: Path | None
    tls_client_ca: Path | None
    insecure: bool
    health_listen: Address | None
    metrics_listen: Address | None
    operator: tuple[str, ...]


class Server:
    """A running server. Making one binds the address and starts to serve."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._security = security = Security(
            settings.token_file, settings.tls_cert, settings.tls_key, settings.tls_client_ca
        )
        if not settings.insecure:
            security.require_safe(settings.listen)
        operators = security.operators(settings.operator)
        devices = backends.open_devices(settings.device, settings.memory_limit)
        self._engine = Engine(
            devices, host_staging=not settings.no_host_staging, fusion=not settings.no_fusion
        )
        self._engine.on_device_lost = self.stop
        self._stops: queue.SimpleQueue[errors.Error] = queue.SimpleQueue()
        observer = Observer()
        if settings.metrics_listen is not None:
            from tensorwire_server import metrics  # which takes time that most starts can save

            observer = counts = metrics.Metrics()
        self._site = Site(self._engine, observer)
        self._registry = registry = Registry(
            self._engine,
            self._new_identity,
            observer,
            grace=settings.session_grace,
            sessions=settings.max_sessions,
            sessions_each=settings.sessions_per_identity,
        )
        self._calls = Calls(
            self._identify,
            self._engine,
            observer,
            settings.max_sessions,
            settings.sessions_per_identity,
        )
        if settings.data_dir is not None:
            sweep = threading.Thread(target=drafts.sweep, args=[settings.data_dir], daemon=True)
            sweep.start()
            sweep.join(_SWEEP_SECONDS)
        if host := next((each for each in devices if each.kind == "cpu"), None):
            limit = self._engine.host_limit
            host.pool.review = Resident(
                host, limit, registry.count_tensors, registry.storages
            ).review
        remind = security.certificate.warn if security.certificate else lambda: None
        self.reload = Reloader(security.watched, self._end_revoked, remind).order
        """Has the token file and the certificate read again. A signal handler may call it."""
        self._health = health.HealthServicer()
        self._health.set(LIVENESS, health_pb2.HealthCheckResponse.SERVING)
        for name in _HEALTH_NAMES:
            self._health.set(name, health_pb2.HealthCheckResponse.NOT_SERVING)
        warnings.simplefilter("ignore", RuntimeWarning)
        warnings.filterwarnings("ignore", module=r"tensorwire_server\.kernels|(cupyx\.)?scipy")
        if found := function_files(settings.data_dir) if settings.data_dir else []:
            threading.Thread(target=self._load, args=[found], name="load", daemon=True).start()
        else:
            self._load([])

        if settings.metrics_listen is not None:
            state = metrics.State(self._engine, registry, settings.quota, security.certificate)
            bound = counts.serve(settings.metrics_listen, state)
            log.info("metrics on http://%s/metrics", bound)
            if security.authenticates and not bound.is_local:
                log.warning("whoever can reach %s can read the identities' names and use", bound)
        self._listeners: list[grpc.Server] = []
        if settings.health_listen is not None:
            log.info("health alone on %s", self._serve(settings.health_listen, None, []))
        handlers = [service.handler(self._engine, registry, self._calls, operators, settings.quota)]
        handlers.append(inference.handler(self._calls, self._is_ready))
        self.address = self._serve(settings.listen, security.credentials, handlers)
        for device in devices:
            model = device.facts()["model"]
            log.info("device %s: %s, %.4g GiB for tensors", device, model, device.limit / 2**30)
        self._collector = Collector()
        log.info("listening on %s", self.address)

    def _load(self, found: list[tuple[str, Path]]) -> None:
        publishing.restore_all(self._engine, found, self._registry.identity)
        self._site.loaded.set()
        for name in _HEALTH_NAMES:
            self._health.set(name, health_pb2.HealthCheckResponse.SERVING)

    def _is_ready(self) -> bool:
        return self._site.loaded.is_set() and self._calls.refusal is None

    def _new_identity(self, name: str) -> Identity:
        folders = Folders(self._settings.data_dir, name, self._settings.disk_quota)
        return Identity(name, self._site, self._settings.quota, folders)

    def _identify(self, context: grpc.ServicerContext) -> tuple[Identity, bytes]:
        name, token = self._security.identify(context)
        return self._registry.identity(name), token

    def _end_revoked(self) -> None:
        """End the sessions and calls whose tokens have left the token file."""
        is_revoked = self._security.is_revoked
        cause = errors.AuthenticationError("the server no longer accepts this token")
        for rpc in self._calls.running():
            if is_revoked(rpc.identity.name, rpc.token):
                rpc.finish(cause)
        for entry in self._registry.entries():
            if is_revoked(entry.session.identity.name, entry.token):
                self._registry.close(entry.session, cause)

    def _serve(
        self,
        address: Address,
        credentials: grpc.ServerCredentials | None,
        handlers: list[grpc.GenericRpcHandler],
    ) -> Address:
        options = {
            **KEEPALIVE,
            "grpc.http2.max_ping_strikes": 0,  # clients ping idle streams, which is no offence
            "grpc.so_reuseport": 0,  # or a second server would silently take half the calls
            "grpc.max_receive_message_length": limits.REQUEST_BYTES.value,
        }
        # Health has these threads to itself, so no load can crowd it out.
        listener = grpc.server(
            ThreadPoolExecutor(128, "probe"), handlers, options=[*options.items()]
        )
        health_pb2_grpc.add_HealthServicer_to_server(self._health, listener)
        names = [service.SERVICE.full_name, inference.SERVICE.full_name] * bool(handlers)
        add_reflection([*names, health.SERVICE_NAME], listener)
        bound = listen(listener, address, credentials)
        listener.start()
        self._listeners.append(listener)
        return bound

    def stop(self, cause: errors.Error | None = None) -> None:
        """Have `run` return. Any thread or signal handler may call this."""
        cause = errors.reworded(cause or errors.AbortedError("the server is shutting down"))
        self._calls.refusal = self._calls.refusal or cause
        self._stops.put(cause)

    def run(self) -> int:
        """Serve until `stop`, drain, and return the process's exit code."""
        cause = self._wait_for_stop()
        lost = isinstance(cause, errors.DeviceLostError)
        log.log(logging.CRITICAL if lost else logging.INFO, "stopping: %s", cause)
        self._health.enter_graceful_shutdown()
        self._calls.drain(cause, 0 if lost else DRAIN_SECONDS)
        time.sleep(0.25)  # calls that are already on their way get the typed refusal too
        for stopped in [listener.stop(1) for listener in self._listeners]:
            stopped.wait(2)
        return int(lost)

    def _wait_for_stop(self) -> errors.Error:
        """Meanwhile, give freed memory back to the system whenever the server falls idle."""
        devices = self._engine.devices.values()
        seen = trimmed = (0, 0)
        while True:
            try:
                return self._stops.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                before, seen = seen, (self._calls.activity, sum(each.used for each in devices))
                if seen == before != trimmed:
                    trimmed = seen
                    self._collector.on_idle(self._registry.count_tensors())
                    for device in devices:
                        self._trim(device)

    def _trim(self, device: Device) -> None:
        try:
            device.trim()
        except Exception as exception:  # noqa: BLE001 (logged, and a lost GPU stops the server)
            self._engine.explain(exception)
