"""The commands. Those that draw import rich when they run, which keeps `health` quick."""

from __future__ import annotations

import click

from tensorwire_api import errors
from tensorwire_cli import options


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@options.connection
@click.version_option(package_name="tensorwire")
@click.pass_context
def tensorwire(context: click.Context) -> None:
    """Look at a tensorwire server. Each flag here is also a variable, such as TENSORWIRE_TOKEN."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help(), err=True)
        context.exit(2)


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
