"""Starts the command, or says what to install first."""

import sys

from tensorwire_server import processors

_EXTRA = {
    "cryptography",
    "filelock",
    "grpc_reflection",
    "llvmlite",
    "prometheus_client",
    "psutil",
    "pythonjsonlogger",
    "safetensors",
    "scipy",
}


def main() -> None:
    """Run `tensorwire-server`."""
    processors.limit_blas()
    try:
        from tensorwire_server.cli import serve

        serve(prog_name="tensorwire-server")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA:
            raise
        sys.exit(
            f"the server needs {error.name}, which comes with the server extra. "
            "In a tensorwire checkout, run: pip install '.[server]'"
        )


if __name__ == "__main__":
    main()
