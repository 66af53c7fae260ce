"""The built image keeps its promises. `make image-check` builds it and runs this, as root.

With no engine, the kernel's namespaces stand in for one: the image's own entry point runs as
process 1 and as the image's user, on a read-only root, in a network that has only loopback.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess

import numpy as np
import psutil
import pytest

import tensorwire as tw
from support.deployments import client_settings, output
from support.harness import ROOT, eventually
from tensorwire import errors

STORE = ROOT / "build/image"
IMAGE = json.loads((STORE / "image.json").read_text())["Docker"]["config"]
ADDRESS = "127.0.0.1:50051"


class Container:
    def __init__(self, root, stack):
        self.root, self._stack = root, stack
        self.variables = dict(each.split("=", 1) for each in IMAGE["Env"])

    def _enter(self, *command):
        user, group = IMAGE["User"].split(":")
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        alone = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
        inside = [f"--root={self.root}", f"--setgid={group}", f"--setuid={user}"]
        return [*alone, *inside, "/usr/bin/env", "-i", *variables, *command]

    def run(self, *command):
        return subprocess.run(self._enter(*command), capture_output=True, text=True, timeout=90)

    def is_healthy(self):
        form, command = IMAGE["Healthcheck"]["Test"]
        assert form == "CMD-SHELL"
        return self.run("/bin/sh", "-c", command).returncode == 0

    @contextlib.contextmanager
    def started(self, *flags):
        """The process that waits for the server, and the server's own."""
        with psutil.Popen(self._enter(*IMAGE["Entrypoint"], *flags)) as parent:
            (server,) = eventually(parent.children)
            try:
                yield parent, server
            finally:
                with contextlib.suppress(psutil.NoSuchProcess):
                    server.kill()

    def mount(self, source, target, mode="ro"):
        output("mount", "--bind", "-o", mode, source, self.root / target.lstrip("/"))
        self._stack.callback(output, "umount", self.root / target.lstrip("/"))


@pytest.fixture
def container(tmp_path):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this by `make image-check`"
    with contextlib.ExitStack() as stack:
        container = Container(tmp_path / "root", stack)
        container.root.mkdir()
        container.mount(STORE / "files", "/")
        container.mount("/dev", "/dev", "rw")
        for volume in IMAGE["Volumes"]:  # a new volume starts as a copy of the image's folder
            output("cp", "-a", container.root / volume[1:], tmp_path)
            container.mount(tmp_path / volume[1:], volume, "rw")
        yield container


@pytest.fixture
def secrets(container, tmp_path):
    """What `make serve` creates, mounted file by file as Compose does."""
    output(ROOT / "deploy/credentials.sh", tmp_path / "secrets")
    (tmp_path / "run").mkdir(0o755)
    container.mount(tmp_path / "run", "/run")
    for name, file in {"TOKEN_FILE": "tokens", "TLS_CERT": "tls.crt", "TLS_KEY": "tls.key"}.items():
        (tmp_path / "run" / file).touch()
        container.mount(tmp_path / "secrets" / file, f"/run/{file}")
        container.variables[f"TENSORWIRE_{name}"] = f"/run/{file}"
    settings = client_settings(tmp_path / "secrets")
    return {"tls_ca": settings["TENSORWIRE_TLS_CA"], "token": settings["TENSORWIRE_TOKEN"]}


def test_only_the_volumes_can_be_written_and_they_hold_the_kernel_cache(container):
    assert "Read-only file system" in container.run("touch", "/tmp/file").stderr
    script = 'mkdir -p "$CUPY_CACHE_DIR" "$CUDA_CACHE_PATH" && mktemp'
    assert container.run("sh", "-c", script).returncode == 0


def test_it_does_not_serve_without_authentication(container):
    done = container.run(*IMAGE["Entrypoint"])
    assert done.returncode == 1
    assert "authentication (--token-file or --tls-client-ca), or else --insecure" in done.stderr
    assert not container.is_healthy()


def test_told_to_it_serves_grpcurls_walk_through(container):
    with container.started("--insecure", "--device", "cpu:0,cpu:1"):
        eventually(container.is_healthy, 60)
        said = output("sh", ROOT / "examples/grpcurl.sh", ADDRESS)
    assert '"values":[9,12]' in "".join(said.split())


def test_with_tls_and_a_token_it_serves_the_sdk_and_grpcurl(container, secrets):
    with container.started() as (_, server):
        eventually(container.is_healthy, 60)
        assert 0 not in (*server.uids(), *server.gids())
        with pytest.raises(errors.AuthenticationError):
            tw.connect(ADDRESS, tls_ca=secrets["tls_ca"])
        host = np.random.default_rng(0).normal(size=(1024, 512))
        with tw.connect(ADDRESS, **secrets) as session:
            x = tw.asarray(host)
            session.save("gram.npy", x.T @ x)
            np.testing.assert_allclose(session.load("gram.npy"), host.T @ host, atol=1e-9)
            tw.publish("squares", tw.arange(3) ** 2)
        said = output(
            *("grpcurl", "-cacert", secrets["tls_ca"], "-d", '{"name":"squares"}'),
            *("-H", f"authorization: Bearer {secrets['token']}"),
            *(ADDRESS, "tensorwire.v1.TensorService/ReadTensor"),
        )
    assert json.loads(said)["values"] == [0, 1, 4]
    assert (container.root / "data/admin/gram.npy").exists()


def test_as_process_1_it_stops_cleanly_on_its_stop_signal(container, secrets, capfd):
    with container.started() as (parent, server):
        eventually(container.is_healthy, 60)
        with open(f"/proc/{server.pid}/status") as facts:
            assert f"NSpid:\t{server.pid}\t1\n" in facts
        with tw.connect(ADDRESS, **secrets):
            assert float(tw.ones(()) + 1) == 2
        os.kill(server.pid, signal.Signals[IMAGE["StopSignal"]])
        assert parent.wait(10) == 0
    assert "stopping: the server is shutting down" in capfd.readouterr().err
    assert not container.is_healthy()
