"""Opening sessions, and finding the default one."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable
from typing import Any

from tensorwire._session import exits
from tensorwire._session.device import Device
from tensorwire._session.recording import RECORDERS, current
from tensorwire._session.session import OPEN, Session
from tensorwire._session.transport.channel import Channel, Credentials, File
from tensorwire._session.transport.private_server import PrivateServer
from tensorwire_api import errors
from tensorwire_api.wire.addresses import parse_address

_connecting = threading.RLock()
ON_CONNECT: list[Callable[[Session], None]] = []
"""Each is called with every new session."""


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
        session = Session(
            Channel(private.address, Credentials(private.token)), private, timeout, eager
        )
    elif isinstance(address, str):
        given = {"token": token, "tls_ca": tls_ca, "tls_cert": tls_cert, "tls_key": tls_key}
        credentials = Credentials(**{k: _setting(k.upper(), value) for k, value in given.items()})
        session = Session(Channel(parse_address(address), credentials), None, timeout, eager)
    else:
        raise errors.SignatureError("connect: address is a {type}", type=type(address).__name__)
    OPEN.append(session)
    exits.watch_worker()
    for callback in ON_CONNECT:
        callback(session)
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
    if RECORDERS and (recorder := current()) is not None and recorder.device is not None:
        return recorder.device.session  # type: ignore[no-any-return]
    with contextlib.suppress(IndexError):
        return OPEN[-1]
    if not os.environ.get("TENSORWIRE_ADDRESS"):
        raise errors.PreconditionError(
            "there is no session: call tensorwire.connect(), or set TENSORWIRE_ADDRESS. A worker "
            "process has none of its parent's, so set that variable, and TENSORWIRE_TOKEN if the "
            "server needs one, before the workers start"
        )
    with _connecting:
        return OPEN[-1] if OPEN else connect()


def resolve_device(device: Device | str | None, session: Session | None = None) -> Device:
    """The device that a `device=` argument means. A name is one of `session`, or of the default."""
    if isinstance(device, Device):
        return device.session._device(device.name)
    if not isinstance(device, str | None):
        raise errors.SignatureError("device is a {type}, not a name", type=type(device).__name__)
    return (session or default_session())._device(device)


def _unlock() -> None:
    """In a forked child, where the thread that held the lock is gone."""
    global _connecting
    _connecting = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)
