"""The `tensorwire-server` command."""

from __future__ import annotations

import logging
import os
import re
import shutil
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from tensorwire_api import errors
from tensorwire_api.schema.argtypes import device_name
from tensorwire_api.wire.addresses import Address, parse_address
from tensorwire_server import logs
from tensorwire_server.app import Server, Settings
from tensorwire_server.backends.cpu import tune_allocator

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_SURELY_MEANT = 100_000  # bytes; a smaller size is more likely a count of MiB or GiB
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]+)?|\.[0-9]+)\s*(?:([kmgt])(i?))?b?")


def _size(text: str) -> int:
    match = _SIZE.fullmatch(text.strip().lower())
    if match is None:
        raise ValueError(f"{text!r} is not a size; write it as 8GiB, 512MiB, 8GB or a byte count")
    number, prefix, binary = match.groups()
    size = int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))
    if not size:
        raise ValueError(f"{text!r} leaves no room for any tensor")
    return size


def _devices(given: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(device_name(name) for text in given for name in text.split(",") if name.strip())
    for name in names:
        if not re.fullmatch(r"(cpu|cuda):[0-9]{1,6}", name):
            raise ValueError(f"{name!r} is not a device; write cuda:N or cpu:N")
    return names


def _seconds(value: float) -> float:
    if not 0 <= value <= 86_400:
        raise ValueError("must be from 0 to 86400 seconds")
    return value


def _http_address(text: str) -> Address:
    address = parse_address(text)
    if address.port is None or address.tls:
        raise ValueError("metrics are served over plain HTTP; write HOST:PORT")
    if not re.search(rf"(^|:)0*{address.port}/?$", text.strip()):  # the default is gRPC's port
        raise ValueError(f"{text!r} has no port; write HOST:PORT")
    return address


class _Identity(click.types.StringParamType):
    envvar_list_splitter = ","  # and not white space, which a certificate's name may hold


def _names(given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for name in given if name.strip())


class _Command(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A log that is JSON stays so when a flag is bad, such as a secret that is not mounted."""
        try:
            return super().parse_args(ctx, args.copy())
        except click.UsageError as error:
            lenient = self.make_context(
                ctx.info_name,
                args,
                resilient_parsing=True,
                ignore_unknown_options=True,
                allow_interspersed_args=True,
            )
            if lenient.params.get("log_format") != "json":
                raise
            logs.start("json")
            _die(error.format_message(), error.exit_code)


def _die(message: str, code: int, **fields: object) -> NoReturn:
    logging.getLogger(__name__).critical("cannot start: %s", message, extra=fields)
    sys.exit(code)


def _read_by(parse: Callable[[Any], Any]) -> Callable[[Any, Any, Any], Any]:
    def callback(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
        try:
            return None if value is None else parse(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


@click.group(
    cls=_Command,
    invoke_without_command=True,
    subcommand_metavar="[doctor]",
    context_settings={
        "auto_envvar_prefix": "TENSORWIRE",
        "help_option_names": ["-h", "--help"],
        "show_default": True,
    },
)
@click.option(
    "--listen",
    default="127.0.0.1:50051",
    metavar="ADDRESS",
    callback=_read_by(parse_address),
    help="HOST:PORT or unix:PATH. Port 0 picks a free one.",
)
@click.option(
    "--device",
    multiple=True,
    metavar="NAME",
    callback=_read_by(_devices),
    help="cuda:N or cpu:N; repeat for more. The first is the default. [default: every GPU, cpu:0]",
)
@click.option(
    "--memory-limit", metavar="SIZE", callback=_read_by(_size), help="For each device, as in 8GiB."
)
@click.option("--quota", metavar="SIZE", callback=_read_by(_size), help="For each identity.")
@click.option(
    "--session-grace",
    default=30.0,
    metavar="SECONDS",
    callback=_read_by(_seconds),
    help="How long a session outlives a broken connection.",
)
@click.option("--max-sessions", default=256, type=click.IntRange(1, 10_000), metavar="N")
@click.option(
    "--sessions-per-identity",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="So that nobody takes every one of --max-sessions.",
)
@click.option("--no-host-staging", is_flag=True, help="Copy between devices only by direct routes.")
@click.option("--no-fusion", is_flag=True, help="Run each op by itself, and compile nothing.")
@click.option(
    "--data-dir",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Where sessions load and save files.",
)
@click.option(
    "--disk-quota", metavar="SIZE", callback=_read_by(_size), help="For each identity's files."
)
@click.option("--token-file", type=_FILE, help="A line `identity token` for each caller.")
@click.option("--tls-cert", type=_FILE, help="The server's certificate chain, in PEM.")
@click.option("--tls-key", type=_FILE, help="Its private key.")
@click.option("--tls-client-ca", type=_FILE, help="Accept only client certificates from this CA.")
@click.option(
    "--insecure", is_flag=True, help="Listen beyond loopback without TLS or authentication."
)
@click.option(
    "--health-listen",
    metavar="ADDRESS",
    callback=_read_by(parse_address),
    help="Serve health alone here too, in plaintext, for probes.",
)
@click.option(
    "--metrics-listen",
    metavar="HOST:PORT",
    callback=_read_by(_http_address),
    help="Serve Prometheus metrics here, over plain HTTP, to anyone who can reach it.",
)
@click.option(
    "--log-format",
    default="text",
    type=click.Choice(logs.FORMATS, case_sensitive=False),
    help="How the log is written to standard error.",
)
@click.option(
    "--operator",
    multiple=True,
    type=_Identity(),
    metavar="IDENTITY",
    callback=_read_by(_names),
    help="Let this identity see and end everyone's sessions; repeat for more.",
)
@click.option("--private", type=click.Path(path_type=Path), hidden=True, allow_from_autoenv=False)
@click.version_option(package_name="tensorwire")
def serve(private: Path | None, log_format: str, **flags: Any) -> None:
    """Serve tensors over gRPC. Each flag is also a variable, such as TENSORWIRE_MEMORY_LIMIT."""
    if click.get_current_context().invoked_subcommand:
        return
    tune_allocator()
    logs.start(log_format)
    # Until there is a server to drain. As process 1 of a container, it would ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    if hangup := getattr(signal, "SIGHUP", None):  # which Windows lacks
        signal.signal(hangup, signal.SIG_IGN)
    _warn_of_bytes(flags)
    client = None if private is None else _take_input()
    try:
        server = Server(Settings(**flags))
    except errors.Error as error:
        if log_format == "json":
            _die(str(error), 1, reason=error.reason)
        raise click.ClickException(str(error)) from None
    for each in signal.SIGTERM, signal.SIGINT:
        signal.signal(each, lambda *_: server.stop())
    if hangup:
        signal.signal(hangup, lambda *_: server.reload())
    if private is not None:
        threading.Thread(target=_end_with_client, args=[client, private], daemon=True).start()
        print("ready", server.address.port or 0, flush=True)
    code = server.run()
    logs.finish()
    os._exit(code)  # an ordinary exit would wait for a kernel that is still running


@serve.command()
@click.option(
    "--device",
    multiple=True,
    metavar="NAME",
    callback=_read_by(_devices),
    help="Check this device only; repeat for more. [default: every GPU, cpu:0]",
)
def doctor(device: tuple[str, ...]) -> None:
    """Check the GPUs: versions, then every op against NumPy."""
    from tensorwire_server.doctor import examine

    device = device or click.get_current_context().find_root().params["device"]
    try:
        sys.exit(0 if examine(device, click.echo) else 1)
    except errors.Error as error:
        raise click.ClickException(str(error)) from None


def _warn_of_bytes(flags: dict[str, Any]) -> None:
    for name in "memory_limit", "quota", "disk_quota":
        if (size := flags[name]) is not None and size < _SURELY_MEANT:
            logging.getLogger(__name__).warning(
                "--%s is %d bytes; a size needs its unit, as in %dGiB",
                name.replace("_", "-"),
                size,
                size,
            )


def _take_input() -> int:
    """Move standard input aside. On Windows, loading a library waits while a thread reads it."""
    taken = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return taken


def _end_with_client(pipe: int, folder: Path) -> None:
    """A private server's input is a pipe from its client, so it closes however the client ends."""
    os.read(pipe, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)
