"""The token file, and the token that a call gives. Only digests are kept."""

from __future__ import annotations

import hashlib
import hmac
import logging
import re
from pathlib import Path

import grpc

from tensorwire_api.errors import AuthenticationError, InvalidValueError

log = logging.getLogger(__name__)

_TOKEN = re.compile(r"[!-~]+")
_IDENTITY_BYTES = 64
_GUESSABLE_BELOW = 16  # characters


def is_identity(identity: str) -> bool:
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
        elif not is_identity(words[0]):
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


def by_token(tokens: dict[bytes, str], context: grpc.ServicerContext) -> tuple[str, bytes]:
    """The caller's identity, and the digest of its token."""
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
    return matches[0], given
