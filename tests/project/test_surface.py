"""The public surface only grows, and the manual and the generated files keep up with it."""

import re
import subprocess
import sys

import pytest

import signatures
import surface
import tensorwire as tw
from support.harness import ROOT, cpus, run_python
from tensorwire_api import limits
from tensorwire_api.errors import BY_REASON

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / name).read_text()


def examples(name):
    return re.findall(r"```python\n(.*?)```", page(name), re.DOTALL)


def test_nothing_that_was_public_has_changed():
    """A signature may widen, so `test_released_signatures.py` judges those lines."""
    gone = surface.recorded() - surface.facts()
    assert {line for line in gone if not line.startswith(signatures.PREFIX)} == set()


def test_what_is_new_has_been_recorded_by_make_generate():
    assert surface.facts() - surface.recorded() == set()


def test_the_sdks_functions_and_the_op_reference_are_not_stale():
    subprocess.run([sys.executable, ROOT / "tools/generate.py", "--check"], check=True)


def test_the_manual_has_every_error_limit_and_flag():
    for reason, kind in BY_REASON.items():
        assert f"| `{reason}` | {kind().code.name} | `{kind.__name__}` |" in page("docs/errors.md")
    operations = page("docs/operations.md").replace("2^63 - 1", f"{2**63 - 1:,}")
    for limit in (each for each in vars(limits).values() if isinstance(each, limits.Limit)):
        assert f"| {limit.name} | {limit.value:,} |" in operations
    for flag in {fact[5:] for fact in surface.facts() if fact.startswith("flag ")} - {"--version"}:
        assert f"`{flag}`" in operations


def test_the_manual_has_every_metric_and_command():
    for kind, name, *rest in (fact.split() for fact in surface.facts()):
        if kind == "metric":
            assert f"`{name}`" in page("docs/monitoring.md")
        elif kind == "command":
            for word in set(rest) - {"--version", "name"}:
                assert f"`{word}" in page("docs/cli.md")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"`[^`]*`", "", path.read_text()))
    assert [link for link in links if not (path.parent / link).exists()] == []


def test_the_readmes_example_runs():
    done = run_python(examples("README.md")[0], TENSORWIRE_DEVICE="cpu:0")
    assert (done.stdout.splitlines()[0], done.stderr) == ("1024.0", "")


def test_the_sdk_pages_examples_run(start_server, tmp_path):
    with tw.connect(start_server(*cpus(2), "--data-dir", tmp_path).address) as session:
        for code in examples("docs/sdk.md"):
            exec(code, {"tw": tw, "session": session})
    assert (tmp_path / "anonymous/run/weights.safetensors").exists()
