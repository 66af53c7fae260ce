"""Server addresses, as people type them, and how both ends watch a connection."""

from __future__ import annotations

import ipaddress
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from tensorwire_api.errors import InvalidValueError

DEFAULT_PORT = 50051
#: gRPC's options for both ends: ping after 10 s of quiet, and give up after 10 s with no answer.
#: Pings are answered outside Python, so a long op or a debugger's pause does not count as silence.
KEEPALIVE = {
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    "grpc.http2.max_pings_without_data": 0,
}
_PLAIN_SCHEMES, _TLS_SCHEMES = ("", "grpc", "http", "tcp", "dns"), ("grpcs", "https")


class Address(NamedTuple):
    """A host and a port, or with no port the path of a unix socket."""

    host: str
    port: int | None
    tls: bool = False
    """Whether the scheme asked for TLS."""

    def __str__(self) -> str:
        if self.port is None:
            return f"unix:{self.host}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def target(self) -> str:
        """The address as gRPC takes it, which is a URI."""
        return f"unix:{quote(self.host)}" if self.port is None else str(self)

    @property
    def is_local(self) -> bool:
        """Whether only this machine can reach it."""
        try:
            return self.port is None or ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


def parse_address(text: str) -> Address:
    """Read `host:port`, `host`, `:port`, `[::1]:port`, `grpc://host:port` or `unix:PATH`."""
    typed = text.strip()
    if typed.lower().startswith("unix:") and (path := typed[5:].removeprefix("//")):
        return Address(path, None)
    try:
        if typed.count(":") > 1 and not set("[/") & set(typed):
            return Address(str(ipaddress.IPv6Address(typed)), DEFAULT_PORT)
        typed = f":{typed}" if typed.isdecimal() else typed.replace(":///", "://")
        parts = urlsplit(typed if "://" in typed else f"//{typed}")
        extra = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
        host = parts.hostname or "127.0.0.1"
        known = parts.scheme in _PLAIN_SCHEMES + _TLS_SCHEMES and host != "unix"
        if known and parts.netloc and not extra and host.isprintable() and " " not in host:
            port = DEFAULT_PORT if parts.port is None else parts.port
            return Address(host, port, parts.scheme in _TLS_SCHEMES)
    except ValueError:
        pass
    raise InvalidValueError(
        "'{address}' is not an address; write HOST:PORT, with a port up to 65535, or unix:PATH",
        address=text,
    )
