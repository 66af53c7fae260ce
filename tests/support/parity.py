"""Running one expression on NumPy's arrays and on ours, and comparing what comes out."""

import contextlib
import types

import numpy as np

import tensorwire as tw


def inputs():
    """The arrays that expressions name."""
    rng = np.random.default_rng(0)
    square = rng.normal(size=(4, 4))
    gaps = rng.normal(size=(3, 4))
    gaps[0, 1] = gaps[2, 2:] = np.nan
    return {
        "x": rng.normal(size=(3, 4)),
        "y": rng.uniform(0.5, 2, size=(3, 4)).astype("float32"),
        "v": rng.normal(size=4),
        "cube": rng.normal(size=(2, 3, 4)),
        "square": square,
        "spd": square @ square.T + np.eye(4),
        "gaps": gaps,
        "z": rng.normal(size=(3, 4)) + 1j * rng.normal(size=(3, 4)),
        "n": rng.integers(-5, 6, size=(3, 4)).astype("int32"),
        "i": np.array([2, 0, 2, 1]),
        "up": np.array([0.0, 1, 2.5, 4]),
        "mask": rng.random((3, 4)) < 0.5,
        "none": np.zeros((0, 3)),
        "one": np.array(2.5),
    }


def assert_same(found, expected, *, rtol=1e-6, atol=1e-9):
    """`found` has our arrays wherever `expected` has NumPy's, of equal shape, dtype and values."""
    if isinstance(expected, tuple | list):
        assert len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, rtol=rtol, atol=atol)
    elif isinstance(expected, np.ndarray | np.generic):
        assert isinstance(found, tw.Array), f"{type(found).__name__} is not on the server"
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found.numpy(), expected, rtol=rtol, atol=atol)
    else:
        assert found == expected


def check(expression, *, device=None, as_np=np, **names):
    """The expression gives the same on our arrays, and leaves the same in them, with no download.

    It sees NumPy's copies of the arrays as `host.x` and so on.
    """
    names["host"] = types.SimpleNamespace(**inputs())
    theirs = {name: value for name, value in inputs().items() if name in expression}
    ours = {name: tw.asarray(value, device=device) for name, value in theirs.items()}
    with np.errstate(all="ignore"):
        expected = eval(expression, theirs | names | {"np": np})
    with tw.implicit_downloads("raise"):
        found = eval(expression, ours | names | {"np": as_np})
    assert_same([found, *ours.values()], [expected, *theirs.values()])


@contextlib.contextmanager
def spent(session):
    """What the session's counts rise by, once the block is over."""
    before, rise = session.stats(), types.SimpleNamespace()
    yield rise
    vars(rise).update({k: v - getattr(before, k) for k, v in vars(session.stats()).items()})


def lines(text):
    """The expressions of a table, which has one or several a line, between semicolons."""
    return [each.strip() for each in text.replace("\n", ";").split(";") if each.strip()]
