"""What the tests of deploy/ and of the image share."""

import re
import shutil
import socket
import subprocess

import pytest

from support.harness import ROOT, clean_environment


def needs(*tools):
    missing = [tool for tool in tools if not shutil.which(tool)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {missing}; .ci/run gets them")


def run(*command, cwd=ROOT, **environment):
    environment = clean_environment(**environment)
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment)


def output(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def client_settings(folder):
    """The variables that a shell has after it has read the client.env of credentials.sh."""
    said = output("sh", "-c", '. "$0" && env', folder / "client.env")
    return dict(re.findall(r"^(TENSORWIRE_\w+)=(.*)", said, re.MULTILINE))


class Loopback(dict):
    """Gives each port that is asked for a free one on loopback."""

    def __missing__(self, port):
        while port not in self:
            with socket.create_server(("127.0.0.1", 0)) as free:
                address = f"127.0.0.1:{free.getsockname()[1]}"
            if address not in self.values():
                self[port] = address
        return self[port]
