"""Installing outside the checkout, as a user would. These need a package registry."""

import json
import re
import subprocess
import sys
import venv

import pytest

from support.harness import ROOT, clean_environment

pytestmark = pytest.mark.slow


def first_example():
    return re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture
def install(tmp_path):
    """Installs into a new environment, and returns a way to run its programs."""

    def run(program, *arguments, **environment):
        environment = clean_environment(**environment)
        environment.pop("PYTHONPATH", None)
        command = [tmp_path / "env/bin" / program, *arguments]
        return subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=environment
        )

    def install(*requirements):
        venv.create(tmp_path / "env", with_pip=True)
        done = run("pip", "install", "--quiet", *requirements)
        assert done.returncode == 0, done.stderr
        return run

    return install


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_server_extra_runs_the_readmes_first_example(install, wheel, source):
    # The pip that comes with Python 3.11 refuses a git URL that has no host.
    checkout = ROOT.as_uri().replace("file://", "git+file://localhost")
    url = wheel.as_uri() if source == "wheel" else checkout
    done = install(f"tensorwire[server] @ {url}")("python", "-c", first_example())
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "0.993\n"


def test_the_bare_install_is_a_typed_thin_client(install, wheel, server):
    run = install(str(wheel))
    assert "cupy" not in run("pip", "list").stdout
    code = """
import importlib.resources, sys, tensorwire as tw
assert float(tw.ones(()) + 1) == 2
assert not [name for name in sys.modules if name.startswith(("tensorwire_server", "cupy"))]
assert importlib.resources.files(tw).joinpath("py.typed").is_file()
"""
    done = run("python", "-c", code, TENSORWIRE_ADDRESS=server.address)
    assert (done.returncode, done.stderr) == (0, "")
    done = run("tensorwire", "health", "--address", server.address)
    assert (done.returncode, done.stdout, done.stderr) == (0, "SERVING\n", "")
    assert "cpu:2" in run("tensorwire", "top", TENSORWIRE_ADDRESS=server.address).stdout
    for done in run("tensorwire-server"), run("python", "-c", first_example()):
        assert done.returncode != 0
        assert "pip install '.[server]'" in done.stderr


def test_the_lowest_declared_versions_work(install, wheel, server):
    project = (
        (ROOT / "pyproject.toml")
        .read_text()
        .partition("cuda12 =")[0]
        .partition("\ndependencies")[2]
    )
    lowest = [
        f"{name}=={version}" for name, version in re.findall(r'"([\w-]+)>=([\d.]+)"', project)
    ]
    assert {"grpcio", "protobuf", "numpy"} <= {each.partition("=")[0] for each in lowest}
    run = install(f"{wheel}[server]", *lowest)
    done = run("python", "-c", first_example())
    assert (done.returncode, done.stderr) == (0, "")
    assert "cpu:2" in run("tensorwire", "top", "--address", server.address).stdout
    done = run("tensorwire", "top", "--json", "--address", server.address)
    assert json.loads(done.stdout)["devices"][2]["name"] == "cpu:2"
    flags = "--listen", server.address, "--metrics-listen", "127.0.0.1:0", "--log-format", "json"
    done = run("tensorwire-server", "--device", "cpu:0", *flags)
    first, *_, last = (json.loads(line)["message"] for line in done.stderr.splitlines())
    assert first.startswith("metrics on")
    assert last.endswith("Address already in use")
