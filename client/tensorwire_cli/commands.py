"""The commands. Those that draw import rich when they run, which keeps `health` quick."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable
from typing import TypeVar

import click

from tensorwire_api import errors
from tensorwire_cli import options, records

T = TypeVar("T")

_as_json = click.option("--json", "as_json", is_flag=True, help="Write JSON.")


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@options.connection
@click.version_option(package_name="tensorwire")
@click.pass_context
def tensorwire(context: click.Context) -> None:
    """Look after a tensorwire server. --address is also TENSORWIRE_ADDRESS, and so on."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help(), err=True)
        context.exit(2)


@tensorwire.command()
@_as_json
@options.connection
def devices(as_json: bool) -> None:
    """List the devices and their memory. The first is the default."""
    from tensorwire_cli import listings

    found = options.remote(*options.CREDENTIALS).devices()
    if as_json:
        records.show([records.record(each) for each in found])
    else:
        listings.devices(found).show()


@tensorwire.command()
@click.argument("name", required=False)
@_as_json
@options.connection
def ops(name: str | None, as_json: bool) -> None:
    """List the ops that the server runs, or describe one."""
    from tensorwire_cli import listings

    found = options.remote(*options.CREDENTIALS).ops()
    op = None if name is None else listings.find_op(found, name)
    if as_json:
        records.show([records.record(each) for each in found] if op is None else records.record(op))
    elif op is None:
        listings.ops(found).show()
    else:
        click.echo("\n".join(listings.op_page(op)))


@tensorwire.command()
@_as_json
@options.connection
def ls(as_json: bool) -> None:
    """List your named tensors."""
    from tensorwire_cli import listings

    found = options.remote(*options.CREDENTIALS).tensors()
    if as_json:
        records.show([listings.tensor_record(each) for each in found])
    else:
        listings.tensors(found).show()


def _each(act: Callable[[T], None], targets: Iterable[T]) -> int:
    """Go on past one that is not there, as `rm` does, and give the exit code."""
    code = 0
    for target in targets:
        try:
            act(target)
        except errors.NotFoundError as error:
            click.echo(f"Error: {errors.printable(str(error))}", err=True)
            code = 1
    return code


@tensorwire.command()
@click.argument("names", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Remove every name.")
@click.option("--identity", metavar="NAME", help="With --all, and for an operator: whose.")
@options.connection
def rm(names: tuple[str, ...], every: bool, identity: str | None) -> int:
    """Remove named tensors."""
    if bool(names) == every:
        raise click.UsageError("give either some names or --all")
    if identity is not None and not (every and identity):
        raise click.UsageError("--identity takes a name, and goes with --all")
    remote = options.remote(*options.CREDENTIALS)
    if every:
        click.echo(f"names removed: {remote.delete_all_tensors(identity or '')}")
    return _each(remote.delete_tensor, names)


@tensorwire.command()
@_as_json
@options.connection
def files(as_json: bool) -> None:
    """List your files on the server."""
    from tensorwire_cli import listings

    found = options.remote(*options.CREDENTIALS).files()
    if as_json:
        records.show([records.record(each) for each in found])
    else:
        listings.files(found).show()


@tensorwire.command("rm-file")
@click.argument("paths", nargs=-1, required=True)
@options.connection
def rm_file(paths: tuple[str, ...]) -> int:
    """Remove some of your files from the server."""
    return _each(options.remote(*options.CREDENTIALS).delete_file, paths)


@tensorwire.command()
@click.argument("name", required=False)
@_as_json
@options.connection
def functions(name: str | None, as_json: bool) -> None:
    """List your published functions, or describe one."""
    from tensorwire_cli import listings

    found = {each.name: each for each in options.remote(*options.CREDENTIALS).functions()}
    if name is not None and name not in found:
        raise errors.not_found("function", name, found)
    if as_json:
        every = [records.record(each) for each in found.values()]
        records.show(every if name is None else records.record(found[name]))
    elif name is None:
        listings.functions(found.values()).show()
    else:
        click.echo(errors.printable(found[name].signature) + "\n")
        listings.function_tensors(found[name]).show()


@tensorwire.command()
@click.argument("name")
@click.argument("arguments", nargs=-1, metavar="[PARAMETER=VALUE]...")
@click.option(
    "--output", "outputs", multiple=True, metavar="RESULT=NAME", help="Bind a result to a name."
)
@click.option("--replace", is_flag=True, help="Those names may be in use.")
@options.connection
def call(name: str, arguments: tuple[str, ...], outputs: tuple[str, ...], replace: bool) -> None:
    """Call a published function, and write its results as JSON.

    A value is JSON such as [[1,2]], a tensor's name, or @FILE with JSON or a .npy array.
    """
    from tensorwire_cli import calling

    request = calling.request(name, arguments, outputs, replace)
    reply = options.remote(*options.CREDENTIALS).call_function(request)
    click.echo(json.dumps(calling.results(reply)))


@tensorwire.command("rm-function")
@click.argument("names", nargs=-1, required=True)
@options.connection
def rm_function(names: tuple[str, ...]) -> int:
    """Remove published functions, with their files."""
    return _each(options.remote(*options.CREDENTIALS).delete_function, names)


@tensorwire.command()
@click.argument("sessions", nargs=-1, required=True, type=click.IntRange(1, 2**63 - 1))
@options.connection
def kill(sessions: tuple[int, ...]) -> int:
    """End sessions, by their numbers in `top`.

    Their work is dropped and their tensors are freed. Only an operator can end another's.
    """
    return _each(options.remote(*options.CREDENTIALS).end_session, sessions)


@tensorwire.command()
@click.option("--interval", default="1", metavar="SECONDS", help="Between refreshes. [default: 1]")
@_as_json
@options.connection
def top(interval: str, as_json: bool) -> None:
    """Watch devices, sessions and memory; q quits.

    In a pipe, or with --json, it reports once.
    """
    from tensorwire_cli import screen
    from tensorwire_cli.top import Overview

    try:
        seconds = options.seconds(interval)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--interval") from None
    remote = options.remote(*options.CREDENTIALS)
    usage = remote.usage()
    if as_json:
        records.show(records.record(usage))
    elif sys.stdout.isatty() and os.environ.get("TERM") not in ("dumb", "unknown"):
        screen.watch(remote, usage, seconds)
    else:
        click.echo("\n".join(Overview(str(remote.address), usage).lines()))


@tensorwire.command()
@options.connection
def health() -> int:
    """Print the server's health, and exit 0 only if it is SERVING."""
    try:
        status = options.remote(*options.TLS).health()
    except (errors.UnavailableError, errors.InvalidValueError) as error:
        # Beside a server, the TLS variables are the server's own, and --health-listen has no TLS.
        asked = options.address().tls or any(map(options.given, options.TLS))
        if asked or not any(map(options.setting, options.TLS)):
            raise
        try:
            status = options.remote().health()
        except errors.Error:
            raise error from None
    click.echo(status)
    return int(status != "SERVING")


@tensorwire.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--save",
    type=click.Path(dir_okay=False, writable=True),
    help="Also write a trace for Perfetto.",
)
@click.argument("script", type=click.Path(exists=True, dir_okay=False))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@options.connection
def profile(save: str | None, script: str, arguments: tuple[str, ...]) -> int:
    """Run a Python script, and show which of its lines cost the most.

    The table goes to standard error, and the exit code is the script's.
    """
    import signal
    import subprocess

    if save and not os.path.isdir(os.path.dirname(save) or "."):
        raise click.BadParameter("its folder does not exist", param_hint="--save")
    flags = {name: options.given(name) for name in ("address", "timeout", *options.CREDENTIALS)}
    variables = {f"TENSORWIRE_{name.upper()}": value for name, value in flags.items() if value}
    command = [sys.executable, "-m", "tensorwire._profile.script", save or "", script, *arguments]
    with subprocess.Popen(command, env=os.environ | variables) as running:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends Ctrl-C to the script too
        signal.signal(signal.SIGTERM, lambda *_: running.terminate())
        code = running.wait()
    return code if code >= 0 else 128 - code
