"""Runs the command, and turns each way of failing into one line and an exit code."""

import contextlib
import io
import os
import signal
import sys

FAILED, INTERRUPTED = 1, 128 + signal.SIGINT


def main() -> None:
    """Run `tensorwire`."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # or gRPC adds lines of its own to an error
    if hasattr(signal, "SIGPIPE"):  # which Windows lacks
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends it quietly, as it does `ls`
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_run())
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _run() -> int:
    import click  # here, so that Ctrl-C during the imports is quiet too

    from tensorwire_api import errors
    from tensorwire_cli.commands import tensorwire

    try:
        code = int(tensorwire.main(prog_name="tensorwire", standalone_mode=False) or 0)
        sys.stdout.flush()  # while a full disk can still be told of in one line
        return code
    except click.Abort:
        return INTERRUPTED
    except click.ClickException as error:
        message, code = error.format_message(), error.exit_code
    except (errors.Error, OSError) as error:
        message, code = str(error), FAILED
        with contextlib.suppress(OSError):
            sys.stdout.close()  # or the exit would try a failed write again, and say so at length
    click.echo(f"Error: {errors.printable(message)}", err=True)
    return code


if __name__ == "__main__":
    main()
