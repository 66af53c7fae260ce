"""Binding an address, with an error that names the cause when that fails."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
from collections.abc import Iterator

import grpc

from tensorwire_api import errors
from tensorwire_api.wire.addresses import Address


def listen(
    server: grpc.Server, address: Address, credentials: grpc.ServerCredentials | None
) -> Address:
    """Bind an address, and return it with the port that was picked for port 0."""
    with binding(address):
        if credentials is None:
            port = server.add_insecure_port(address.target)
        else:
            port = server.add_secure_port(address.target, credentials)
    return address if address.port is None else address._replace(port=port)


@contextlib.contextmanager
def binding(address: Address) -> Iterator[None]:
    """The context in which to bind an address."""
    try:
        _require_unused(address)
        yield
    except (UnicodeError, OSError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else None
        raise errors.InvalidValueError(
            "cannot listen on {address}: {cause}", address=address, cause=cause or error
        ) from None


def _require_unused(address: Address) -> None:
    """GRPC would take over a live unix socket, and settle for some of a host name's addresses."""
    if address.port is None:
        if not hasattr(socket, "AF_UNIX"):
            raise RuntimeError("this system has no unix sockets; write HOST:PORT")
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
