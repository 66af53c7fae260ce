"""Puts a server together, runs it, and stops it."""

from __future__ import annotations

import errno
import logging
import os
import queue
import socket
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import grpc
import numpy as np
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from tensorwire_api import errors, limits
from tensorwire_api.addresses import Address
from tensorwire_server import backends, service
from tensorwire_server.executor import Engine
from tensorwire_server.service.calls import Calls
from tensorwire_server.sessions.registry import Registry

log = logging.getLogger(__name__)

DRAIN_SECONDS = 20.0  # inside the 30 that Kubernetes waits by default
_IDLE_SECONDS = 1.0
_HEALTH_NAMES = ("", service.SERVICE.full_name)


@dataclass(frozen=True)
class Settings:
    """The command line's flags."""

    listen: Address
    device: tuple[str, ...]
    memory_limit: int | None
    quota: int | None
    session_grace: float
    max_sessions: int
    no_host_staging: bool
    insecure: bool


class Server:
    """A running server. Making one binds the address and starts to serve."""

    def __init__(self, settings: Settings) -> None:
        if not (settings.listen.is_local or settings.insecure):
            raise errors.InvalidValueError(
                "{address} can be reached from other machines; pass --insecure to let them all in",
                address=settings.listen,
            )
        devices = backends.open_devices(settings.device, settings.memory_limit)
        self._engine = Engine(devices, host_staging=not settings.no_host_staging)
        self._engine.on_device_lost = self.stop
        self._stops: queue.SimpleQueue[errors.Error] = queue.SimpleQueue()
        registry = Registry(
            self._engine,
            quota=settings.quota,
            grace=settings.session_grace,
            sessions=settings.max_sessions,
        )
        self._calls = Calls(lambda _: registry.identity(""), self._engine.explain)
        self._health = health.HealthServicer()
        for name in _HEALTH_NAMES:
            self._health.set(name, health_pb2.HealthCheckResponse.SERVING)

        # Overflow and NaN are results here, and no user would see a warning about them.
        warnings.simplefilter("ignore", RuntimeWarning)
        # Each open stream holds a thread, and a session may have a transfer going as well.
        pool = ThreadPoolExecutor(
            4 * settings.max_sessions + 64, "rpc", partial(np.seterr, all="ignore")
        )
        options = {
            "grpc.so_reuseport": 0,  # or a second server would silently take half the calls
            "grpc.max_receive_message_length": limits.REQUEST_BYTES.value,
        }
        self._grpc = grpc.server(
            pool, [service.handler(self._engine, registry, self._calls)], options=[*options.items()]
        )
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        names = [service.SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._grpc)
        self.address = _listen(self._grpc, settings.listen)
        self._grpc.start()
        for device in devices:
            model = device.facts()["model"]
            log.info("device %s: %s, %.4g GiB for tensors", device, model, device.limit / 2**30)
        log.info("listening on %s", self.address)

    def stop(self, cause: errors.Error | None = None) -> None:
        """Have `run` return. Any thread or signal handler may call this."""
        self._stops.put(cause or errors.AbortedError("the server is shutting down"))

    def run(self) -> int:
        """Serve until `stop`, drain, and return the process's exit code."""
        cause = self._wait_for_stop()
        lost = isinstance(cause, errors.DeviceLostError)
        log.log(logging.CRITICAL if lost else logging.INFO, "stopping: %s", cause)
        self._health.enter_graceful_shutdown()
        self._calls.drain(cause, 0 if lost else DRAIN_SECONDS)
        time.sleep(0.25)  # calls that are already on their way get the typed refusal too
        self._grpc.stop(1).wait(2)
        return int(lost)

    def _wait_for_stop(self) -> errors.Error:
        """Meanwhile, give freed host memory back to the system whenever the server falls idle."""
        hosts = [device for device in self._engine.devices.values() if device.kind == "cpu"]
        seen = trimmed = (0, 0)
        while True:
            try:
                return self._stops.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                before, seen = seen, (self._calls.activity, sum(each.used for each in hosts))
                if hosts and seen == before != trimmed:
                    hosts[0].trim()
                    trimmed = seen


def _listen(server: grpc.Server, address: Address) -> Address:
    """Bind an address, and return it with the port that was picked for port 0."""
    try:
        _require_unused(address)
        port = server.add_insecure_port(address.target)
    except (OSError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else None
        raise errors.InvalidValueError(
            "cannot listen on {address}: {cause}", address=address, cause=cause or error
        ) from None
    return address if address.port is None else address._replace(port=port)


def _require_unused(address: Address) -> None:
    """GRPC would take over a live unix socket, and settle for some of a host name's addresses."""
    if address.port is None:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(address.host) == 0:
                raise RuntimeError("Address already in use")
        return
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    failures = []
    for family, *_, where in found:
        try:
            socket.create_server(where, family=family).close()
        except OSError as error:
            failures.append(error)
    in_use = [error for error in failures if error.errno == errno.EADDRINUSE]
    if in_use or len(failures) == len(found):
        raise RuntimeError(os.strerror((in_use or failures)[0].errno or 0))
