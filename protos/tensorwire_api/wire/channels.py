"""Opening a channel with a caller's credentials, which the SDK and the command line both do."""

from __future__ import annotations

import codecs
import ipaddress
import os
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import grpc

from tensorwire_api import errors, limits
from tensorwire_api.wire.addresses import DEFAULT_PORT, KEEPALIVE, Address

File: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Credentials:
    """What `connect` was given. With a CA or a certificate, the channel uses TLS."""

    token: str | None = field(default=None, repr=False)
    tls_ca: File | None = None
    tls_cert: File | None = None
    tls_key: File | None = None

    def header(self) -> tuple[tuple[str, str], ...]:
        """The metadata of every call."""
        if self.token is None:
            return ()
        typed = isinstance(self.token, str) and re.fullmatch(
            r"\ufeff?\s*(?i:bearer\s+)?([!-~]{1,4096})\s*", self.token
        )
        if not typed:
            raise errors.InvalidValueError("connect: a token is one word of printable ASCII")
        return (("authorization", f"Bearer {typed[1]}"),)

    def tls(self, required: bool) -> grpc.ChannelCredentials | None:
        """With no CA, the server's certificate is checked against gRPC's public roots."""
        if bool(self.tls_cert) != bool(self.tls_key):
            raise errors.InvalidValueError("connect: give both tls_cert and tls_key, or neither")
        if not (required or self.tls_ca or self.tls_cert):
            return None
        checker = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        ca = _read("tls_ca", self.tls_ca, checker.load_verify_locations)
        cert = _read("tls_cert", self.tls_cert, checker.load_verify_locations)

        def check_key(key: Path) -> None:
            checker.load_cert_chain(Path(self.tls_cert or "").expanduser(), key, password="")

        return grpc.ssl_channel_credentials(ca, _read("tls_key", self.tls_key, check_key), cert)


def _read(argument: str, file: File | None, check: Callable[[Path], None]) -> bytes | None:
    """A PEM file. OpenSSL checks it first, since gRPC would only fail to connect."""
    if not file:
        return None
    try:
        path = Path(file).expanduser()
        check(path)
        return path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except (OSError, TypeError, ValueError) as error:
        raise errors.InvalidValueError(
            "connect: {argument} is not the path of a fitting PEM file: {cause}",
            argument=argument,
            cause=getattr(error, "strerror", None) or error,  # and not the value: it may be a key
        ) from None


def open_channel(address: Address, tls: grpc.ChannelCredentials | None) -> grpc.Channel:
    """A channel, which connects at its first call."""
    options = [
        *KEEPALIVE.items(),
        ("grpc.max_receive_message_length", limits.REQUEST_BYTES.value),
        ("grpc.use_local_subchannel_pool", 1),  # a connection, and a back-off, of its own
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.enable_retries", 0),  # which would buffer what is sent
        ("grpc.enable_http_proxy", int(not address.is_local)),
    ]
    if tls is None:
        return grpc.insecure_channel(address.target, options)
    return grpc.secure_channel(address.target, tls, options)


def with_port_hint(error: errors.Error, address: Address) -> errors.Error:
    """A failure to connect, which says so if `https://` may have been taken to mean port 443."""
    if not address.tls or address.port != DEFAULT_PORT:
        return error
    hint = f"with no port, an address means {DEFAULT_PORT}, so for a proxy add :443"
    return errors.reworded(error, "{message}; " + hint)


def with_tls_hint(error: errors.Error, address: Address, hint: str) -> errors.Error:
    """A failure to connect, with `hint` after it unless TLS cannot be the cause."""
    if address.port is None or "http_status" in error.metadata:
        return error
    if re.search(r"resolv|DNS|lookup", str(error)):
        return error
    error = with_port_hint(error, address)
    if "refused" in str(error):
        try:
            ipaddress.ip_address(address.host)
        except ValueError:
            # gRPC tells of any one of a name's addresses. So a refusal at localhost's ::1 may hide
            # a failed handshake at its 127.0.0.1.
            hint = f"the server may be down, or else at another address of that name: {hint}"
        else:
            return error
    return errors.reworded(error, "{message}; " + hint)
