"""The release's client works with today's server, and today's client with the release's server."""

import asyncio
import os
import subprocess
import sys

import pytest

import tensorwire as tw
from support.harness import ROOT, clean_environment, cpus

pytestmark = pytest.mark.slow

RELEASE = "59a4003"  # 0.1.0
FOLDERS = "protos", "client", "server"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The release's source, from the repository's history."""
    folder = tmp_path_factory.mktemp("release")
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT).returncode:
        pytest.skip(f"this copy's history lacks {RELEASE}; try git fetch --unshallow")
    archive = subprocess.check_output(["git", "archive", RELEASE, *FOLDERS], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def python_path(root):
    return os.pathsep.join(str(root / each) for each in FOLDERS)


@pytest.mark.parametrize("released", ["client", "server"])
def test_a_program_gets_numpys_answers_with_the_release_at_one_end(
    release, start_server, tmp_path, released
):
    client_root, server_root = (release, ROOT) if released == "client" else (ROOT, release)
    server = start_server(
        *(*cpus(2), "--data-dir", tmp_path),
        prelude=f"import tensorwire_server as s; assert s.__file__.startswith('{server_root}')",
        PYTHONPATH=python_path(server_root),
    )
    done = subprocess.run(
        [sys.executable, ROOT / "tests/released/program.py", server.address],
        env=clean_environment(PYTHONPATH=python_path(client_root)),
        capture_output=True,
        text=True,
    )
    assert not done.stderr, done.stderr
    assert done.stdout == f"{client_root}/client/tensorwire/__init__.py\n"
    assert server.call("ReadTensor", name="total")["values"] == [135, 145, 155]


def test_what_the_releases_server_lacks_is_refused_and_the_rest_can_be_awaited(
    release, start_server
):
    with tw.connect(start_server(PYTHONPATH=python_path(release)).address) as session:
        tw.publish("x", x := tw.ones(2))
        for feature, call in {
            "publish(replacing=)": lambda: tw.publish("x", x + 1, replacing=x),
            "publish(on_failed_write=)": lambda: tw.publish("y", x, on_failed_write="keep"),
            "memory": session.memory,
            "benchmark": lambda: tw.benchmark(tw.exp, x),
        }.items():
            with pytest.raises(tw.errors.PreconditionError) as caught:
                call()
            assert str(caught.value) == f"the server is too old for {feature}; upgrade it"
        assert asyncio.run(tw.lookup_async("x")).tolist() == [1, 1]
