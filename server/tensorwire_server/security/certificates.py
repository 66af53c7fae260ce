"""The server's certificate: checking its files, and serving the newest good ones.

gRPC says only that it failed to bind, or starts and then fails every handshake, so the files are
checked here first.
"""

from __future__ import annotations

import codecs
import logging
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import grpc
from cryptography import exceptions, x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tensorwire_api.errors import InvalidValueError

log = logging.getLogger(__name__)

_NOTICE = timedelta(days=30)
_UNREADABLE = (ValueError, TypeError, exceptions.UnsupportedAlgorithm, x509.InvalidVersion)
_NO_PAIR = "--tls-cert and --tls-key are not a PEM certificate and its unencrypted key: {cause}"
_RSA_ENCRYPTION = "1.2.840.113549.1.1.1"


def _pem(path: Path) -> bytes:
    return path.read_bytes().removeprefix(codecs.BOM_UTF8)


def _require_usable_key(certificate: x509.Certificate) -> None:
    public: Any = certificate.public_key()
    if isinstance(public, rsa.RSAPublicKey):
        if certificate.public_key_algorithm_oid.dotted_string == _RSA_ENCRYPTION:
            return
        kind = "RSA-PSS"
    elif isinstance(public, ec.EllipticCurvePublicKey):
        if isinstance(public.curve, ec.SECP256R1 | ec.SECP384R1):
            return
        kind = public.curve.name.replace("secp521r1", "P-521")
    else:
        kind = type(public).__name__.removesuffix("PublicKey")
    raise InvalidValueError(
        "the key of --tls-key is {kind}, which gRPC cannot use; make an RSA, P-256 or P-384 key",
        kind=kind,
    )


class _Files:
    """What the files held at one moment, checked."""

    def __init__(self, cert: Path, key: Path, client_ca: Path | None) -> None:
        chain, secret = _pem(cert), _pem(key)
        roots = None if client_ca is None else _pem(client_ca)
        try:
            own = x509.load_pem_x509_certificates(chain)[0]
            private = serialization.load_pem_private_key(secret, None)
        except _UNREADABLE as error:
            raise InvalidValueError(_NO_PAIR, cause=str(error).partition(". ")[0]) from None
        if private.public_key() != own.public_key():
            raise InvalidValueError(_NO_PAIR, cause="the key is another certificate's")
        _require_usable_key(own)
        try:
            if roots is not None:
                x509.load_pem_x509_certificates(roots)
        except _UNREADABLE:
            raise InvalidValueError("--tls-client-ca holds no PEM certificate") from None
        self.begins, self.expires = own.not_valid_before_utc, own.not_valid_after_utc
        self.configuration = grpc.ssl_server_certificate_configuration([(secret, chain)], roots)

    @property
    def fault(self) -> str | None:
        """Why clients would refuse the certificate now."""
        if self.expires < (now := datetime.now(UTC)):
            return f"expired on {self.expires:%Y-%m-%d %H:%M} UTC"
        if self.begins > now:
            return f"is not valid until {self.begins:%Y-%m-%d %H:%M} UTC"
        return None


class Certificate:
    """Each new connection gets the one that was read last. Open connections are left alone."""

    def __init__(self, cert: Path, key: Path, client_ca: Path | None) -> None:
        self._paths = cert, key, client_ca
        self._files = self._served = _Files(*self._paths)
        self.credentials = grpc.dynamic_ssl_server_credentials(
            self._files.configuration, self._news, client_ca is not None
        )
        self.warn()

    @property
    def expires(self) -> datetime:
        """When clients will start to refuse it."""
        return self._files.expires

    def reload(self) -> None:
        """Read the files again. If this raises, the old ones stay in force."""
        files = _Files(*self._paths)
        if files.fault and not self._files.fault:
            raise InvalidValueError("the certificate of --tls-cert {cause}", cause=files.fault)
        self._files = files
        self.warn()

    def warn(self) -> None:
        """Log it if the certificate is out of date, or soon will be."""
        if fault := self._files.fault:
            log.error("the certificate of --tls-cert %s, so clients refuse it; renew it", fault)
        elif self.expires < datetime.now(UTC) + _NOTICE:
            log.warning(
                "the certificate of --tls-cert expires on %s; renew it", self.expires.date()
            )

    def _news(self) -> Any:
        """GRPC asks before each handshake."""
        files, before = self._files, self._served
        self._served = files
        return None if files is before else files.configuration
