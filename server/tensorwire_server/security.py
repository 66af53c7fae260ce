"""Who may call, and as whom: bearer tokens, TLS and client certificates."""

from __future__ import annotations

import hashlib
import hmac
import logging
import re
import ssl
from collections.abc import Collection
from pathlib import Path

import grpc

from tensorwire_api.errors import AuthenticationError, InvalidValueError
from tensorwire_api.wire.addresses import Address

log = logging.getLogger(__name__)

ANONYMOUS = "anonymous"
"""The one identity of a server with no authentication."""

_TOKEN = re.compile(r"[!-~]+")
_IDENTITY_BYTES = 64
_GUESSABLE_BELOW = 16  # characters


def _usable(identity: str) -> bool:
    """An identity also names a folder under --data-dir, where `shared` is everyone's."""
    fits = 0 < len(identity.encode(errors="replace")) <= _IDENTITY_BYTES
    return fits and identity.isprintable() and identity.casefold() != "shared"


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def read_tokens(path: Path) -> dict[bytes, str]:
    """Identities by the digests of their tokens. No message shows a line: it may hold a token."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InvalidValueError("{path} is not UTF-8 text; save it as UTF-8", path=path) from None
    identities: dict[bytes, str] = {}
    for number, line in enumerate(lines, 1):
        words = re.split(r"(?:^|\s)#", line)[0].split()
        if not words:
            continue
        if len(words) != 2:
            problem = "write `identity token`: two words, with white space between them"
        elif words[1].lower() in ("token", "tokens"):
            problem = "this looks like a heading, and would let anyone in; start it with #"
        elif not _TOKEN.fullmatch(words[1]):
            problem = "a token is printable ASCII"
        elif re.fullmatch(r"([\"']).*\1", words[1]) or words[0][-1] in ":=,;":
            problem = "write `identity token` with no quotes, and no punctuation between the two"
        elif not _usable(words[0]):
            problem = f"an identity is up to {_IDENTITY_BYTES} printable bytes, and not `shared`"
        elif identities.setdefault(_digest(words[1]), words[0]) != words[0]:
            problem = "another identity has the same token"
        else:
            if len(words[1]) < _GUESSABLE_BELOW:
                log.warning("%s, line %d: a token this short can be guessed", path, number)
            continue
        raise InvalidValueError(
            "{path}, line {line}: {cause}", path=path, line=number, cause=problem
        )
    if not identities:
        raise InvalidValueError("{path} has no line `identity token`", path=path)
    return identities


class Security:
    """The server's credentials, and the check of each caller's."""

    def __init__(
        self, tokens: Path | None, cert: Path | None, key: Path | None, client_ca: Path | None
    ) -> None:
        if bool(cert) != bool(key) or (client_ca and not cert):
            raise InvalidValueError("TLS needs both --tls-cert and --tls-key")
        self._tokens = None if tokens is None else read_tokens(tokens)
        self._certificates = client_ca is not None
        self.authenticates = self._certificates or self._tokens is not None
        self.credentials = _credentials(cert, key, client_ca) if cert and key else None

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
        return named if self.authenticates else [ANONYMOUS]

    def identify(self, context: grpc.ServicerContext) -> str:
        """The caller's identity: its token's if there are tokens, or else its certificate's."""
        if self._tokens is not None:
            return _by_token(self._tokens, context)
        if not self._certificates:
            return ANONYMOUS
        facts = context.auth_context()
        names = [
            *facts.get("x509_common_name", ()),
            *facts.get("x509_subject_alternative_name", ()),
        ]
        # With no common name, gRPC gives an empty one.
        name = next(filter(None, names), b"").decode(errors="backslashreplace")
        if not _usable(name):
            raise AuthenticationError(
                "'{name}', of your certificate, cannot be an identity", name=name
            )
        return name


def _by_token(tokens: dict[bytes, str], context: grpc.ServicerContext) -> str:
    header = str(dict(context.invocation_metadata()).get("authorization", ""))
    scheme, _, token = header.strip().partition(" ")
    if scheme.lower() != "bearer":
        raise AuthenticationError(
            "this server needs a token: pass token= to connect, set TENSORWIRE_TOKEN, or send the "
            "header `authorization: Bearer TOKEN`"
        )
    # Digests have one length, and every one is compared, so the time says nothing of any token.
    given = _digest(token.strip())
    matches = [name for digest, name in tokens.items() if hmac.compare_digest(digest, given)]
    if not matches:
        raise AuthenticationError("this server does not know that token")
    return matches[0]


def _credentials(cert: Path, key: Path, client_ca: Path | None) -> grpc.ServerCredentials:
    # gRPC would say only that it failed to bind, so OpenSSL looks at the files first.
    checker = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    problem = "--tls-cert and --tls-key are not a PEM certificate and its unencrypted key"
    try:
        checker.load_cert_chain(cert, key, password="")
        problem = "--tls-client-ca holds no PEM certificate"
        if client_ca is not None:
            checker.load_verify_locations(client_ca)
    except ssl.SSLError as error:
        raise InvalidValueError("{problem}: {cause}", problem=problem, cause=error) from None
    return grpc.ssl_server_credentials(
        [(key.read_bytes(), cert.read_bytes())],
        root_certificates=None if client_ca is None else client_ca.read_bytes(),
        require_client_auth=client_ca is not None,
    )
