"""Opening sessions: when the program asks, and when an op finds no default that it can use."""

from __future__ import annotations

import contextlib
import os
import threading
import warnings
from collections.abc import Callable
from typing import Any

from tensorwire._session import defaults, exits, notebook
from tensorwire._session.defaults import OPEN
from tensorwire._session.device import Device
from tensorwire._session.recording import RECORDERS, current
from tensorwire._session.session import Session
from tensorwire._session.transport.channel import Channel, Credentials, File
from tensorwire._session.transport.private_server import PrivateServer
from tensorwire_api import errors
from tensorwire_api.wire.addresses import parse_address

_PILE = 3  # open sessions with one server, or private servers, at which a notebook is warned
_connecting = threading.RLock()
_refusal: errors.Error | None = None  # that of the last try to open a default that failed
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
    session = open_session(address, token, tls_ca, tls_cert, tls_key, timeout, eager)
    return adopted(session)


def open_session(
    address: str | None = None,
    token: str | None = None,
    tls_ca: File | None = None,
    tls_cert: File | None = None,
    tls_key: File | None = None,
    timeout: float | None = None,
    eager: bool = False,
) -> Session:
    """The part of `connect` that waits."""
    address, timeout = _setting("ADDRESS", address), _seconds(_setting("TIMEOUT", timeout))
    eager = eager or _setting("EAGER", None, "").strip().lower() in ("1", "true", "yes", "on")
    if address is None:
        private = PrivateServer()
        channel = Channel(private.address, Credentials(private.token))
        return Session(channel, private, timeout, eager)
    if not isinstance(address, str):
        raise errors.SignatureError("connect: address is a {type}", type=type(address).__name__)
    given = {"token": token, "tls_ca": tls_ca, "tls_cert": tls_cert, "tls_key": tls_key}
    credentials = Credentials(**{k: _setting(k.upper(), value) for k, value in given.items()})
    return Session(Channel(parse_address(address), credentials), None, timeout, eager)


def adopted(session: Session) -> Session:
    """The rest of `connect`, which makes a new session the default."""
    defaults.put_on_top(session)
    exits.watch_worker()
    for callback in ON_CONNECT:
        callback(session)
    if notebook.shell() and threading.get_ident() == threading.main_thread().ident:
        _warn_of_pile(session)
    return session


def _warn_of_pile(session: Session) -> None:
    """Running a cell again drops the variable that held its session, and leaves that open."""
    alive = [each for each in OPEN.copy() if each.alive]
    if session._private is None:
        count = sum(each.address == session.address for each in alive)
        pile = (
            f"sessions with {session.address}, each with its arrays and one of the server's slots"
        )
    else:
        count = sum(each._private is not None for each in alive)
        pile = "private servers, each a process with memory of its own"
    if count >= _PILE:
        warnings.warn(
            f"this notebook now has {count} {pile}. Connect once, in a cell of its own, or call "
            "session.close() before connecting again. Restarting the kernel ends them all.",
            RuntimeWarning,
            stacklevel=4,
        )


def _setting(name: str, given: object, default: object = None) -> Any:
    return given if given is not None else os.environ.get(f"TENSORWIRE_{name}") or default


def _seconds(timeout: Any) -> float | None:
    with contextlib.suppress(TypeError, ValueError):
        if timeout is None or 0 < float(timeout) < 1e9:
            return None if timeout is None else float(timeout)
    raise errors.InvalidValueError("connect: timeout {value} is not seconds above 0", value=timeout)


def default_session() -> Session:
    """The session of ops that have no array to name one.

    If there is none, or the one that `TENSORWIRE_ADDRESS` opened is lost, this connects to that
    address. It never starts a server.
    """
    if RECORDERS and (recorder := current()) is not None and recorder.device is not None:
        return recorder.device.session  # type: ignore[no-any-return]
    return defaults.current() or _open_default()


def successor(session: Session) -> Session:
    """The session itself; or the default, if it is a lost one that `TENSORWIRE_ADDRESS` opened."""
    is_lost = session._link.failure is not None and not session._closed
    return default_session() if is_lost and session._is_implicit else session


def _open_default() -> Session:
    global _refusal
    earlier = _refusal
    with _connecting:
        for each in OPEN.copy():
            if each._is_implicit and not each.alive:
                each._retire()
        if (session := defaults.current()) is not None:
            return session
        _require_address()
        # Threads that have waited through a try share its outcome. Else the last of them would
        # wait for a try by each of the others.
        if _refusal is not earlier and _refusal is not None:
            raise errors.reworded(_refusal)
        try:
            session = open_session()
        except errors.Error as error:
            _refusal = errors.reworded(error)
            raise
        session._is_implicit = True
        return adopted(session)


def _require_address() -> None:
    if not os.environ.get("TENSORWIRE_ADDRESS"):
        raise errors.PreconditionError(
            "there is no session: call tensorwire.connect(), or set TENSORWIRE_ADDRESS. A worker "
            "process has none of its parent's, so set that variable, and TENSORWIRE_TOKEN if the "
            "server needs one, before the workers start"
        )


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
