"""A server of the client's own: a child process that no other user can call.

It listens on a unix socket, in a folder that only this user can enter. Where there are no such
sockets, as on Windows, it listens on loopback, and takes only a token that lies in that folder.
"""

from __future__ import annotations

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tensorwire_api.errors import UnavailableError
from tensorwire_api.wire.addresses import Address

# Of the server's variables, only these make sense for one that has a single client.
_INHERITED = ("DEVICE", "MEMORY_LIMIT", "QUOTA", "NO_HOST_STAGING", "NO_FUSION", "DATA_DIR")
_LOOPBACK = Address("127.0.0.1", 0)
_SOCKET_PATH_BYTES = 100  # the system's limit is 104 or 108


class PrivateServer:
    """Ends when `stop` is called, or when this process does, however it does."""

    def __init__(self) -> None:
        unix = hasattr(socket, "AF_UNIX")
        roomy = not unix or len(os.fsencode(tempfile.gettempdir())) < _SOCKET_PATH_BYTES - 30
        self._folder = Path(tempfile.mkdtemp(prefix="tensorwire-", dir=None if roomy else "/tmp"))
        self.address = Address(str(self._folder / "socket"), None) if unix else _LOOPBACK
        self.token = None if unix else secrets.token_hex(32)
        log = self._folder / "log"
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("TENSORWIRE_") or name.removeprefix("TENSORWIRE_") in _INHERITED
        }
        flags = ["--listen", str(self.address), "--private", str(self._folder)]
        if self.token is not None:
            (self._folder / "tokens").write_text(f"anonymous {self.token}\n")
            flags += "--token-file", str(self._folder / "tokens")
        with log.open("wb") as stderr:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tensorwire_server", *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=environment,
                # Ctrl-C is for the client alone. Each system heeds one of these.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        try:
            assert self._process.stdout is not None
            with self._process.stdout as output:
                ready = next((line for line in output if line.startswith(b"ready ")), None)
            if not ready:
                said = log.read_text(errors="replace").strip().splitlines() or ["it said nothing"]
                raise UnavailableError("the private server did not start: {cause}", cause=said[-1])
            if not unix:
                self.address = self.address._replace(port=int(ready.split()[1]))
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
