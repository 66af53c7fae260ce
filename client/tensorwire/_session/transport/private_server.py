"""A server of the client's own: a child process on a unix socket that no other user can reach."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tensorwire_api.errors import UnavailableError
from tensorwire_api.wire.addresses import Address

# Of the server's variables, only these make sense for one that has a single client.
_INHERITED = ("DEVICE", "MEMORY_LIMIT", "QUOTA", "NO_HOST_STAGING", "NO_FUSION", "DATA_DIR")
_SOCKET_PATH_BYTES = 100  # the system's limit is 104 or 108


class PrivateServer:
    """Ends when `stop` is called, or when this process does, however it does."""

    def __init__(self) -> None:
        roomy = len(os.fsencode(tempfile.gettempdir())) < _SOCKET_PATH_BYTES - 30
        self._folder = Path(tempfile.mkdtemp(prefix="tensorwire-", dir=None if roomy else "/tmp"))
        self.address = Address(str(self._folder / "socket"), None)
        log = self._folder / "log"
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("TENSORWIRE_") or name.removeprefix("TENSORWIRE_") in _INHERITED
        }
        flags = ["--listen", str(self.address), "--private", str(self._folder)]
        with log.open("wb") as stderr:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tensorwire_server", *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the client alone
            )
        try:
            assert self._process.stdout is not None
            with self._process.stdout as output:
                ready = b"ready\n" in output
            if not ready:
                said = log.read_text(errors="replace").strip().splitlines() or ["it said nothing"]
                raise UnavailableError("the private server did not start: {cause}", cause=said[-1])
        except BaseException:
            self.stop()
            raise

    def is_running(self) -> bool:
        """Whether the process is still there."""
        return self._process.poll() is None

    def stop(self) -> None:
        """End the process and remove its folder. It holds nothing that could outlive it."""
        self._process.kill()
        self._process.wait()
        self.let_go()
        shutil.rmtree(self._folder, ignore_errors=True)

    def let_go(self) -> None:
        """Close this process's end of the pipe whose closing ends the server."""
        assert self._process.stdin is not None
        self._process.stdin.close()
