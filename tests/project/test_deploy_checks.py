"""Each check of `make check-deploy` fails on the kind of fault that it is there to find."""

import shutil
import sys

import pytest

from support.deployments import needs, run
from support.harness import ROOT

pytestmark = [pytest.mark.slow, needs("helm", "docker-compose", "buf")]
PROTO = "protos/tensorwire_api/v1/service.proto"
CHART = "deploy/helm/tensorwire"
SERVICE = f"{CHART}/templates/service.yaml"
FIELD = "  string device = 6;"


@pytest.fixture
def make(tmp_path):
    """Runs make in a copy of what the checks read, which has no git history."""
    for name in "deploy", "protos":
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("secrets"))
    (tmp_path / "tests").mkdir()
    for name in "Makefile", "buf.yaml", "tests/protos.binpb":
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    return lambda target: run("make", "-s", "--old-file=.venv/.dev", target, cwd=tmp_path)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("target", "file", "old", "new", "complaint"),
    [
        ("check-compose", "deploy/compose.yaml", "read_only", "readonly", "readonly"),
        ("check-chart", f"{CHART}/Chart.yaml", "version: 0", "version: zero", "version"),
        ("check-chart", SERVICE, "clusterIP", "clusterIp", "'clusterIp' was unexpected"),
        ("check-chart", SERVICE, "kind: Service", "kind: Servise", "WARN"),
        ("check-protos", PROTO, FIELD, f"{FIELD} int32 Bad = 99;", "lower_snake_case"),
        ("check-protos", PROTO, FIELD, f"{FIELD}\n  int32 bare = 99;", "non-empty comment"),
        ("check-protos", PROTO, FIELD, "", "was deleted"),
        ("check-protos", PROTO, FIELD, "  int64 device = 6;", "changed type"),
        ("record-protos", PROTO, FIELD, "", "was deleted"),
    ],
)
def test_a_fault_fails_its_check(make, tmp_path, target, file, old, new, complaint):
    edit(tmp_path / file, old, new)
    done = make(target)
    assert done.returncode != 0
    assert complaint in done.stdout + done.stderr


def test_a_new_field_must_be_recorded_and_then_cannot_go(make, tmp_path):
    added = f"{FIELD}\n  // New.\n  int32 extra = 99;"
    edit(tmp_path / PROTO, FIELD, added)
    assert "run make record-protos" in make("check-protos").stdout
    assert make("record-protos").returncode == 0
    assert make("check-protos").returncode == 0
    edit(tmp_path / PROTO, added, FIELD)
    assert "was deleted" in make("check-protos").stdout
