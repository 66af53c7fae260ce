"""Who may call, and as whom: bearer tokens, TLS and client certificates."""

from __future__ import annotations

import logging
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import grpc

from tensorwire_api.errors import AuthenticationError, InvalidValueError
from tensorwire_api.wire.addresses import Address
from tensorwire_server.security.reloading import Watched
from tensorwire_server.security.tokens import by_token, is_identity, read_tokens

if TYPE_CHECKING:
    from tensorwire_server.security.certificates import Certificate

log = logging.getLogger(__name__)

ANONYMOUS = "anonymous"
"""The one identity of a server with no authentication."""


class Security:
    """The server's credentials, and the check of each caller's."""

    def __init__(
        self, tokens: Path | None, cert: Path | None, key: Path | None, client_ca: Path | None
    ) -> None:
        if bool(cert) != bool(key) or (client_ca and not cert):
            raise InvalidValueError("TLS needs both --tls-cert and --tls-key")
        self.watched: list[Watched] = []
        self.certificate: Certificate | None = None
        self.credentials: grpc.ServerCredentials | None = None
        self._tokens: dict[bytes, str] | None = None
        self._operators: Collection[str] = ()
        self._certificates = client_ca is not None
        self.authenticates = self._certificates or tokens is not None
        if tokens is not None:
            self.watched.append(Watched("the token file", [tokens], lambda: self._read(tokens)))
            self._read(tokens)
        if cert and key:
            from tensorwire_server.security import certificates  # which is slow to import

            files = [*filter(None, (cert, key, client_ca))]
            self.watched.append(Watched("the certificate", files, lambda: certificate.reload()))
            self.certificate = certificate = certificates.Certificate(cert, key, client_ca)
            self.credentials = certificate.credentials

    def _read(self, path: Path) -> None:
        self._tokens = read_tokens(path)
        for name in {*self._operators} - {*self._tokens.values()}:
            log.warning("--operator %s has no token now, which would stop the next start", name)

    def is_revoked(self, identity: str, token: bytes) -> bool:
        """Whether a digest that `identify` gave no longer stands for that identity."""
        return self._tokens is not None and self._tokens.get(token) != identity

    def require_safe(self, address: Address) -> None:
        """Refuse to let other machines in without both encryption and authentication."""
        missing = ["TLS (--tls-cert, --tls-key)"] * (self.credentials is None)
        if not self.authenticates:
            missing.append("authentication (--token-file or --tls-client-ca)")
        if missing and not address.is_local:
            raise InvalidValueError(
                "other machines can reach {address}, which needs {missing}, or else --insecure",
                address=address,
                missing=" and ".join(missing),
            )

    def operators(self, named: Collection[str]) -> Collection[str]:
        """Who sees every identity's use. With no authentication, the one identity there is."""
        if named and not self.authenticates:
            raise InvalidValueError("--operator needs --token-file or --tls-client-ca")
        for name in named:
            if self._tokens is not None and name not in self._tokens.values():
                raise InvalidValueError(
                    "--operator '{name}' is no identity of the token file; give each operator a "
                    "flag of its own, or put commas between them in TENSORWIRE_OPERATOR",
                    name=name,
                )
        self._operators = named
        return named if self.authenticates else [ANONYMOUS]

    def identify(self, context: grpc.ServicerContext) -> tuple[str, bytes]:
        """The caller's identity, by its token or else its certificate, and the token's digest."""
        if self._tokens is not None:
            return by_token(self._tokens, context)
        if not self._certificates:
            return ANONYMOUS, b""
        facts = context.auth_context()
        names = [
            *facts.get("x509_common_name", ()),
            *facts.get("x509_subject_alternative_name", ()),
        ]
        # With no common name, gRPC gives an empty one.
        name = next(filter(None, names), b"").decode(errors="backslashreplace")
        if not is_identity(name):
            raise AuthenticationError(
                "'{name}', of your certificate, cannot be an identity", name=name
            )
        return name, b""
