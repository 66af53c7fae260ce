"""The examples of the README and of every page under docs/, run against real servers."""

import re
import shlex
import subprocess
import sys

import pytest

from support.deployments import Loopback, needs, output
from support.harness import ROOT, clean_environment, cpus, on_the_double
from support.manual import PAGES, commands, program

_ADDRESS = re.compile(r"(?<![\w.-])([A-Za-z][\w.-]*|[\d.]{7,}):(\d{4,5})\b")


def each_page(find):
    found = {str(page.relative_to(ROOT)): find(page) for page in PAGES}
    assert any(found.values())
    return [pytest.param(name, code, id=name) for name, code in found.items() if code]


def without_pytorch(page):
    """`make test-torch` runs the page that needs it."""
    return page.name != "pytorch.md" and program(page)


def calling(*programs):
    pattern = rf"(\w+=\S* )*({'|'.join(programs)})( |$)"
    return each_page(lambda page: [line for line in commands(page) if re.match(pattern, line)])


@pytest.fixture
def site(start_server, tmp_path):
    """Moves an example's addresses to a new server, and runs it with that one as its default."""

    class Site:
        metrics = Loopback()["metrics"]
        server = start_server(*cpus(2), "--data-dir", tmp_path, "--metrics-listen", metrics)

        def moved(self, text):
            def ours(match):
                return self.server.address if match[2].startswith("5005") else self.metrics

            text = _ADDRESS.sub(ours, text)
            assert not re.search(r"://(?!127\.0\.0\.1:)", text), (
                "this example would leave the machine"
            )
            return text

        def run(self, *command):
            environment = clean_environment(TENSORWIRE_ADDRESS=self.server.address)
            options = {"cwd": tmp_path, "env": environment, "stdin": subprocess.DEVNULL}
            done = subprocess.run(command, capture_output=True, text=True, timeout=100, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

    return Site()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "code"), each_page(without_pytorch))
def test_a_pages_python_runs(site, tmp_path, name, code):
    if "distributed" in code:  # or Dask's dashboard listens on every interface
        assert '"dashboard_address": "127.0.0.1:0"' in code
    (tmp_path / "page.py").write_text(site.moved(code))
    printed = site.run(sys.executable, "page.py")
    if name == "docs/scale-out.md":  # whose comments are its output
        assert printed.splitlines() == re.findall(r"print\(.*  # (.*)", code)


@needs("grpcurl", "curl", "jq")
@pytest.mark.slow
@pytest.mark.parametrize(("name", "lines"), calling("tensorwire", "grpcurl", "curl"))
def test_a_pages_client_commands_succeed(site, name, lines):
    define = f'tensorwire() {{ {shlex.quote(sys.executable)} -m tensorwire_cli "$@"; }}'
    for line in lines:
        site.run("bash", "-euxo", "pipefail", "-c", f"{define}\n{site.moved(line)}")


@needs("openssl")
@pytest.mark.slow
@pytest.mark.parametrize(("name", "lines"), calling("tensorwire-server(?! doctor)"))
def test_a_pages_servers_start(start_server, tmp_path, name, lines):
    pytest.importorskip("cupy")
    output(ROOT / "deploy/credentials.sh", tmp_path)
    (tmp_path / "tokens").write_text(
        "".join(f"{who} {who * 8}\n" for who in ("admin", "alice", "ops"))
    )
    files = {"--tls-cert": "tls.crt", "--tls-key": "tls.key", "--tls-client-ca": "tls.crt"}
    files |= {"--token-file": "tokens", "--data-dir": "."}
    for line in lines:
        before, _, after = line.partition("tensorwire-server")
        flags = shlex.split(re.split(r"\s(?:&|\||\d?>)", after)[0], comments=True)
        flags = [part for flag in flags for part in flag.split("=", 1)]
        for place, flag in enumerate(flags):
            if flag.endswith("listen"):
                flags[place + 1] = "127.0.0.1:0"
            elif flag in files:
                flags[place + 1] = str(tmp_path / files[flag])
        variables = dict(each.split("=", 1) for each in shlex.split(before))
        variables |= {name: "127.0.0.1:0" for name in variables if name.endswith("LISTEN")}
        server = start_server(*flags, prelude=on_the_double(), **variables)
        server.process.terminate()
        assert server.process.wait(30) == 0


@pytest.mark.parametrize(("name", "lines"), calling("make"))
def test_a_pages_make_targets_exist(name, lines):
    for line in lines:
        assert output("make", "--dry-run", *shlex.split(line, comments=True)[1:])


@needs("helm")
@pytest.mark.parametrize(("name", "lines"), calling("helm install"))
def test_a_pages_helm_commands_render(name, lines):
    for line in lines:
        assert "kind: StatefulSet" in output(
            "helm", "template", *shlex.split(line, comments=True)[2:]
        )
