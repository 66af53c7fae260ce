"""The flags that say which server to ask. They are `connect`'s arguments, with its variables."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from tensorwire_api.wire.addresses import DEFAULT_PORT, Address, parse_address
from tensorwire_api.wire.channels import Credentials
from tensorwire_cli.remote import Remote

F = TypeVar("F", bound=Callable[..., Any])

TLS = ("tls_ca", "tls_cert", "tls_key")
CREDENTIALS = ("token", *TLS)
_DEFAULTS = {"address": f"127.0.0.1:{DEFAULT_PORT}", "timeout": "10"}
_FLAGS = {
    "address": ("ADDRESS", "HOST:PORT or unix:PATH."),
    "token": ("TOKEN", "A bearer token. Other users can see a flag, so prefer the variable."),
    "tls_ca": ("FILE", "The CA of the server's certificate. It turns TLS on, as grpcs:// does."),
    "tls_cert": ("FILE", "This client's certificate, for a server that asks for one."),
    "tls_key": ("FILE", "That certificate's key."),
    "timeout": ("SECONDS", "How long to wait for each answer."),
}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _keep(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta[f"tensorwire.{parameter.name}"] = value  # which a group and a command share


def connection(command: F) -> F:
    """Add the flags. The group has them too, so they may come before or after a command's name."""
    for name, (metavar, meaning) in reversed(_FLAGS.items()):
        meaning += f" [default: {_DEFAULTS[name]}]" if name in _DEFAULTS else ""
        add = click.option(
            _flag(name), metavar=metavar, help=meaning, callback=_keep, expose_value=False
        )
        command = add(command)
    return command


def given(name: str) -> str | None:
    """A flag's value on the command line."""
    value: str | None = click.get_current_context().meta.get(f"tensorwire.{name}")
    return value


def setting(name: str) -> str | None:
    """A flag's value, or else its variable's, or else its default."""
    if (value := given(name)) is not None:
        return value
    return os.environ.get(f"TENSORWIRE_{name.upper()}") or _DEFAULTS.get(name)


def _parsed(name: str, parse: Callable[[str], Any]) -> Any:
    try:
        return parse(setting(name) or "")
    except ValueError as error:
        source = f"TENSORWIRE_{name.upper()}" if given(name) is None else _flag(name)
        raise click.BadParameter(str(error), param_hint=source) from None


def seconds(text: str) -> float:
    """A time above 0, with or without an `s` after it."""
    try:
        value = float(text.strip().lower().removesuffix("s"))
    except ValueError:
        value = 0
    if not 0 < value < 1e9:
        raise ValueError(f"{text!r} is not seconds above 0")
    return value


def address() -> Address:
    """Where the server is."""
    found: Address = _parsed("address", parse_address)
    return found


def remote(*credentials: str) -> Remote:
    """The server, to be called with these of the credentials."""
    chosen = Credentials(**{name: setting(name) for name in credentials})
    return Remote(address(), chosen, _parsed("timeout", seconds))
