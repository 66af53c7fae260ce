"""Sessions: connecting, waiting for the server, closing, and which session is the default."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import grpc

from tensorwire import _sites
from tensorwire._device import Device, DeviceInfo
from tensorwire._transport.channel import Channel, Credentials, File
from tensorwire._transport.link import Link
from tensorwire._transport.private_server import PrivateServer
from tensorwire_api import errors, status
from tensorwire_api.addresses import parse_address
from tensorwire_api.argtypes import device_name
from tensorwire_api.spec import Interner
from tensorwire_api.v1 import service_pb2
from tensorwire_api.v1 import session_pb2 as pb

if TYPE_CHECKING:
    from tensorwire._array import Array

_CONNECT_SECONDS = 10.0
_GOODBYE_SECONDS = 2.0
_TRANSFER_TRIES = 1000

_open: list[Session] = []  # the last is the default
_connecting = threading.Lock()
_inherited: list[Session] = []


@dataclass(frozen=True)
class Stats:
    """What a session has done so far."""

    ops: int
    """Ops queued, counting each upload as one."""
    round_trips: int
    """Times that the program waited for the server."""
    bytes_uploaded: int
    bytes_downloaded: int
    implicit_downloads: int
    """Downloads that NumPy or another library caused, as `numpy.asarray` does."""


class Session:
    """A connection to a server, and the owner of the tensors made through it. See `connect`."""

    def __init__(
        self, channel: Channel, private: PrivateServer | None, timeout: float | None, eager: bool
    ) -> None:
        self._private, self._timeout, self._eager = private, timeout, eager
        self._plans: dict[tuple[Any, ...], Any] = {}
        self._plan_words = 0
        self._intern = Interner()
        self._next_id = itertools.count(1).__next__
        self._round_trips = self._uploaded = self._downloaded = self._implicit_downloads = 0
        self._closed = self._failure_reported = self._forked = False
        self._channel = channel
        may_return = private.is_running if private else lambda: True
        # With no plans, every op takes the slow path, which is where a dead session is noticed.
        self._link = Link(self._channel, self._plans.clear, may_return)
        self._queue = self._link.queue
        try:
            opened = self._link.opened.result(timeout or _CONNECT_SECONDS)
        except BaseException as error:
            self._disconnect()
            if isinstance(error, errors.UnavailableError) and "refused" not in str(error):
                hint = "check tls_ca, and tls_cert if it wants one"
                hint = hint if channel.encrypted else "if it uses TLS, pass tls_ca"
                raise errors.reworded(error, "{message}; " + hint) from None
            if type(error) is not TimeoutError:
                raise
            raise errors.UnavailableError(
                "no tensorwire server answers at {address} within {timeout} s",
                address=channel.address,
                timeout=timeout or _CONNECT_SECONDS,
            ) from None
        self._id = opened.session
        self._devices = {name: Device(self, name) for name in opened.devices}
        self._default_device = self._devices[opened.devices[0]]

    @property
    def address(self) -> str:
        """Where the server listens, in the form that `connect` takes."""
        return str(self._channel.address)

    def stats(self) -> Stats:
        """Counts of ops, waits and bytes. This does not wait."""
        return Stats(
            self._queue.ops,
            self._round_trips,
            self._uploaded,
            self._downloaded,
            self._implicit_downloads,
        )

    def devices(self) -> list[DeviceInfo]:
        """The server's devices, the default first, as they are after the ops queued so far."""
        return [
            DeviceInfo(
                self,
                each.name,
                each.memory_used,
                each.memory_total,
                each.model,
                each.compute_capability or None,
                each.multiprocessors or None,
                each.core_clock_khz or None,
                each.memory_clock_khz or None,
                each.ecc,
                each.board_group if each.HasField("board_group") else None,
            )
            for each in self._ask(report_devices={}).devices
        ]

    def load(self, path: File, *, device: Device | str | None = None) -> Any:
        """Read a file of the server's `--data-dir`, with no download or upload. This waits.

        A .npy file gives an array; .npz and .safetensors give a dict of arrays. The path is
        relative to your identity's own folder, unless it starts with `shared/`.
        """
        from tensorwire import _files  # which makes arrays, and so stands above this module

        return _files.load(self, path, device)

    def save(self, path: File, x: Array | Mapping[str, Array], *, replace: bool = False) -> None:
        """Write a file in your identity's own folder, whole or not at all. This waits.

        A .npy file takes an array; .npz and .safetensors take a dict of arrays.
        """
        from tensorwire import _files

        _files.save(self, path, x, replace)

    def close(self) -> None:
        """Run what is queued, free the session's tensors, and raise an error not yet reported."""
        if self._closed or self._forked:
            return
        try:
            dead = self._link.failure is not None
            if not dead or (self._link.lost_work and not self._failure_reported):
                self._ask(synchronize={})
        finally:
            self._leave()

    def __enter__(self) -> Self:
        self._require_usable()
        _open.append(self)
        _open.remove(self)  # its earlier place
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: object, traceback: TracebackType | None
    ) -> None:
        if kind is not None and issubclass(kind, KeyboardInterrupt):
            self._leave()
        with contextlib.suppress(*(errors.Error,) if kind else ()):
            self.close()

    def __repr__(self) -> str:
        return f"<tensorwire.Session {self.address}{', closed' if self._closed else ''}>"

    def _device(self, name: str | None) -> Device:
        if name is None:
            return self._default_device
        found = self._devices.get(name) or self._devices.get(device_name(name))
        if found is None:
            raise errors.not_found("device", name, self._devices)
        return found

    def _require_usable(self) -> None:
        if self._forked:
            raise errors.PreconditionError(
                "this session belongs to the parent process; after a fork, connect again, and "
                "pass tensors by name with publish and lookup"
            )
        if self._closed:
            raise errors.PreconditionError("the session is closed, and its tensors are gone")
        if self._link.failure is not None:
            self._failure_reported = True
            if isinstance(self._link.failure, errors.AbortedError | errors.DeviceLostError):
                # Those were the server's last words. By now another may have taken its place.
                if isinstance(answer := self._say_goodbye(), errors.SessionLostError):
                    self._link.failure = answer
            raise errors.reworded(self._link.failure)

    def _send(self, after: list[Any] | None = None, **request: Any) -> Future[pb.Reply]:
        """Queue a request, after an op if one is given."""
        self._require_usable()
        self._round_trips += 1
        return self._link.ask(request, after)

    def _wait(self, future: Future[pb.Reply]) -> pb.Reply:
        """The reply to a request, or the error that it carries."""
        try:
            reply = future.result(self._timeout)
        except errors.Error:
            self._failure_reported = True
            raise
        except TimeoutError:
            raise errors.WaitTimeoutError(
                "the server has not answered within {timeout} s", timeout=self._timeout
            ) from None
        if reply.HasField("error"):
            raise _error_in(reply)  # in no local, or its traceback would keep arrays in a cycle
        return reply

    def _ask(self, **request: Any) -> pb.Reply:
        return self._wait(self._send(**request))

    def _transfer(self, move: Callable[..., None], id_: int, *arguments: Any) -> None:
        """Run a bulk transfer, again if the connection breaks and the session survives."""
        place = service_pb2.SessionTensor(session=self._id, id=id_)
        for _ in range(_TRANSFER_TRIES):
            self._require_usable()
            self._round_trips += 1
            try:
                move(self._channel, place, *arguments)
            except grpc.RpcError as failed:
                error = self._channel.error(failed)
            else:
                return
            if not isinstance(error, errors.UnavailableError):
                break
            self._ask()  # returns once the stream is back
        raise error

    def _leave(self) -> None:
        """Close without waiting for queued work."""
        if self._closed or self._forked:
            return
        alive = self._link.failure is None
        self._closed = True
        while self in _open:
            _open.remove(self)
        self._link.fail(errors.PreconditionError("the session was closed"))
        try:
            if alive and self._private is None:
                deadline = time.monotonic() + _GOODBYE_SECONDS  # then the grace period sees to it
                while isinstance(self._say_goodbye(), errors.UnavailableError):
                    if time.monotonic() > deadline:
                        break
                    time.sleep(0.05)
        finally:
            self._disconnect()

    def _say_goodbye(self) -> errors.Error | None:
        request = service_pb2.CloseSessionRequest(session=self._id).SerializeToString()
        call = self._channel.start("unary_unary", "CloseSession")(request, _GOODBYE_SECONDS)
        return None if call.exception() is None else self._channel.error(call)

    def _disconnect(self) -> None:
        self._link.fail(errors.PreconditionError("the session was closed"))
        self._channel.close()
        if self._private is not None:
            self._private.stop()


def _error_in(reply: pb.Reply) -> errors.Error:
    error = status.from_status(reply.error)
    if not reply.site:
        return error
    file, line = _sites.resolve(reply.site)
    return errors.reworded(error, "{message} (at {file}:{line})", file=file, line=line)


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    tls_ca: File | None = None,
    tls_cert: File | None = None,
    tls_key: File | None = None,
    timeout: float | None = None,
    eager: bool = False,
) -> Session:
    """Open a session, and make it the default in every thread until it is closed.

    An argument that is left out is taken from its variable, such as `TENSORWIRE_ADDRESS`.

    Args:
        address: `HOST:PORT` or `unix:PATH`. With no address anywhere, this starts a private server,
            which ends with the session or with this process.
        token: A bearer token of the server's `--token-file`.
        tls_ca: A PEM file with the CA of the server's certificate. It turns TLS on, and so does
            `grpcs://` before the address, which trusts the public CAs.
        tls_cert: A PEM file with this client's certificate, for a server that asks for one.
        tls_key: A PEM file with that certificate's key.
        timeout: Seconds to wait for the connection, and later for each reply. By default
            connecting gets 10, and replies take as long as the work does.
        eager: Wait after every op, so that each error is raised where it arises. For debugging.
    """
    address, timeout = _setting("ADDRESS", address), _seconds(_setting("TIMEOUT", timeout))
    eager = eager or _setting("EAGER", None, "").strip().lower() in ("1", "true", "yes", "on")
    if address is None:
        private = PrivateServer()
        session = Session(Channel(private.address, Credentials()), private, timeout, eager)
    elif isinstance(address, str):
        given = {"token": token, "tls_ca": tls_ca, "tls_cert": tls_cert, "tls_key": tls_key}
        credentials = Credentials(**{k: _setting(k.upper(), value) for k, value in given.items()})
        session = Session(Channel(parse_address(address), credentials), None, timeout, eager)
    else:
        raise errors.SignatureError("connect: address is a {type}", type=type(address).__name__)
    _open.append(session)
    return session


def _setting(name: str, given: object, default: object = None) -> Any:
    return given if given is not None else os.environ.get(f"TENSORWIRE_{name}") or default


def _seconds(timeout: Any) -> float | None:
    with contextlib.suppress(TypeError, ValueError):
        if timeout is None or 0 < float(timeout) < 1e9:
            return None if timeout is None else float(timeout)
    raise errors.InvalidValueError("connect: timeout {value} is not seconds above 0", value=timeout)


def default_session() -> Session:
    """The session of ops that have no operand to say. It never starts a server."""
    with contextlib.suppress(IndexError):
        return _open[-1]
    if not os.environ.get("TENSORWIRE_ADDRESS"):
        raise errors.PreconditionError(
            "there is no session: call tensorwire.connect(), or set TENSORWIRE_ADDRESS"
        )
    with _connecting:
        return _open[-1] if _open else connect()


@atexit.register
def _leave_all() -> None:
    for session in reversed(_open.copy()):
        try:
            if session._private is None:
                session._link.finish_named_writes(session._timeout)
        finally:
            session._leave()


def _disown_all() -> None:
    """In a forked child, where using or even closing an inherited channel hangs."""
    global _connecting
    _connecting = threading.Lock()
    for session in _open:
        session._forked = True
        session._plans.clear()
        session._queue.records, session._queue.due = deque(maxlen=0), 1
        if session._private is not None:
            session._private.let_go()
    _inherited.extend(_open)  # so that they are never finalized
    _open.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
