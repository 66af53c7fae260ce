"""Each call that a recorded signature accepts still binds, with the same meaning."""

import pytest

import signatures
import surface
import tensorwire as tw


def breaks(old, new):
    return list(signatures.breaks(*(signatures.parse(f"f ({each})")[1] for each in (old, new))))


def test_every_recorded_signature_holds():
    assert signatures.broken(surface.recorded()) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x, /, axis=None, *rest, keep=False, **more", "x, /, axis=None, *r, keep=False, **m"),
        ("x", "x, out=None, *, where=True"),
        ("x, axis", "x, axis=0"),
        ("x, /", "a"),
        ("x, /, *, axis=None, keep=False", "x, keep=False, axis=None"),
        ("*arrays", "*arrays, copy=False"),
        ("x", "x, *rest, **more"),
    ],
)
def test_a_signature_may_widen(old, new):
    assert breaks(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("x, axis=0", "x", "axis can no longer be passed by name"),
        ("x, axis=0", "x, dim=0", "axis can no longer be passed by name"),
        ("x", "x, /", "x can no longer be passed by name"),
        ("x, *, axis=0", "x, **more", "axis can no longer be passed by name"),
        ("x, axis=0", "x, *, axis=0", "axis can no longer be passed in place 1"),
        ("x, axis=0", "x, out=None, axis=0", "axis can no longer be passed in place 1"),
        ("a, b, /", "b, a, /", "a can no longer be passed in place 0"),
        ("a, /, *, b=1", "b=1", "a can no longer be passed in place 0"),
        ("a, b, /", "a, /, *rest", "b can no longer be passed in place 1"),
        ("x, axis=0", "x, axis=-1", "axis no longer defaults to 0"),
        ("x, axis=0", "x, axis", "axis no longer defaults to 0"),
        ("fill=1", "fill=1.0", "fill no longer defaults to 1"),
        ("dtype=shown('f4')", "dtype=shown('f8')", "dtype no longer defaults to shown('f4')"),
        ("x", "x, y", "y is new, and has no default"),
        ("x", "x, *, y", "y is new, and has no default"),
        ("*arrays", "arrays=()", "*arrays is gone"),
        ("x, **more", "x", "**more is gone"),
        ("*shape", "order='C', *shape", "a new parameter takes what went to *shape"),
        ("**more", "*, order='C', **more", "a new parameter takes what went to **more"),
    ],
)
def test_a_change_that_a_caller_would_notice_is_named(old, new, reason):
    assert reason in breaks(old, new)


def test_a_default_that_is_no_literal_survives_the_record():
    signature = signatures.of(lambda dtype=float, missing=object(): None)  # noqa: B008
    assert str(signatures.parse(f"f {signature}")[1]) == str(signature)
    assert "0x" not in str(signature)


def test_a_changed_method_and_a_removed_function_are_both_seen(monkeypatch):
    monkeypatch.setattr(tw.random.Generator, "poisson", lambda self, lam=2.0, size=None: None)
    monkeypatch.delattr(tw.linalg, "det")
    assert {each.partition("(")[0] for each in signatures.broken(surface.recorded())} == {
        "tensorwire.linalg.det",
        "tensorwire.numpy.random.Generator.poisson",
        "tensorwire.random.Generator.poisson",
    }
