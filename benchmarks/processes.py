"""Servers for the benchmarks: child processes on loopback, ended when their context is left."""

import contextlib
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

HERE = Path(__file__).resolve().parent


@contextlib.contextmanager
def serving(*arguments):
    """Run Python with these arguments, and yield its process and the address that it logs."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TENSORWIRE_")}
    with subprocess.Popen(
        [sys.executable, *arguments], stderr=subprocess.PIPE, text=True, cwd=HERE, env=environment
    ) as process:
        try:
            said = []
            for line in process.stderr:
                said.append(line)
                if found := re.search(r"listening on (\S+)", line):
                    break
            else:
                raise RuntimeError(f"{arguments} did not start:\n{''.join(said)}")
            threading.Thread(target=_discard, args=[process.stderr], daemon=True).start()
            yield process, found[1]
        finally:
            process.kill()


def _discard(log):
    """A server would stall once the pipe of its log was full."""
    with contextlib.suppress(ValueError):  # closed meanwhile
        for _ in log:
            pass


def tensorwire_server(*flags, listen="127.0.0.1:0"):
    return serving("-m", "tensorwire_server", "--listen", listen, *flags)
