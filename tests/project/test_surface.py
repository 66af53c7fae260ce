"""The public surface only grows, and the manual keeps up with it."""

import re

import pytest

import signatures
import surface
from support.harness import ROOT
from tensorwire_api.errors import BY_REASON

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / name).read_text()


def test_nothing_that_was_public_has_changed():
    """A signature may widen, so `test_released_signatures.py` judges those lines."""
    gone = surface.recorded() - surface.facts()
    assert {line for line in gone if not line.startswith(signatures.PREFIX)} == set()


def test_what_is_new_has_been_recorded_by_make_generate():
    assert surface.facts() - surface.recorded() == set()


def test_the_manual_has_every_error_and_flag():
    for reason, kind in BY_REASON.items():
        assert f"| `{reason}` | {kind().code.name} | `{kind.__name__}` |" in page("docs/errors.md")
    operations = page("docs/operations.md")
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
