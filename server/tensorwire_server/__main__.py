"""Starts the command, or says what to install first."""

import sys

_EXTRA = {"click", "grpc_health", "grpc_reflection", "psutil", "safetensors", "scipy"}


def main() -> None:
    """Run `tensorwire-server`."""
    try:
        from tensorwire_server.cli import serve
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA:
            raise
        sys.exit(
            f"the server needs {error.name}, which comes with the server extra. "
            "In a tensorwire checkout, run: pip install '.[server]'"
        )
    serve(prog_name="tensorwire-server")


if __name__ == "__main__":
    main()
