"""Running one expression with SciPy on NumPy's arrays and with `tensorwire.scipy` on ours."""

import functools
import importlib
import itertools
import re
import warnings

import numpy as np
import pytest
import scipy.signal
import scipy.sparse

import tensorwire as tw
import tensorwire.scipy

MODULES = {
    name.rpartition(".")[2]: name
    for name in ("fft", "linalg", "ndimage", "signal", "sparse", "spatial.distance", "special")
}
CHOICES = {
    "MODE": "'reflect'|'constant'|'nearest'|'mirror'|'wrap'",
    "SPLINE": "'reflect'|'constant'|'nearest'|'mirror'|'wrap'"
    "|'grid-wrap'|'grid-constant'|'grid-mirror'",
    "EXTENT": "'full'|'same'|'valid'",
    "NORM": "None|'ortho'|'forward'",
    "BOOL": "False|True",
    "FORMAT": "csr|csc|coo",
}


@functools.cache
def inputs(dtype):
    """The arrays that expressions name. Those up to `thin` have the dtype."""
    rng = np.random.default_rng(0)

    def values(*shape):
        real, imaginary = rng.uniform(0, 9, (2, *shape))
        kind = np.dtype(dtype).kind
        return (
            real > 4
            if kind == "b"
            else (real + 1j * imaginary if kind == "c" else real).astype(dtype)
        )

    shapes = {"x": (7, 9), "cube": (4, 5, 6), "v": (120,), "u": (7,), "k": (3, 4), "rows": (3, 101)}
    shapes |= {"m": (5, 5), "stack": (2, 5, 5), "tall": (9, 3), "c": (5,), "cs": (5, 2)}
    found = {name: values(*shape) for name, shape in shapes.items()}
    found["spd"] = (found["m"].conj().T.astype(complex) @ found["m"] / 30 + 9 * np.eye(5)).round()
    found["spd"] = found["spd"] if np.dtype(dtype).kind == "c" else found["spd"].real
    found["spd"] = found["spd"].astype(dtype)
    found["gappy"] = values(7, 9) * (rng.random((7, 9)) < 0.3)
    found["thin"] = values(7, 9) * (rng.random((7, 9)) < 0.4)
    side = np.arange(60)
    return found | {
        "distinct": rng.permutation(63).reshape(7, 9).astype(dtype),
        "w": rng.normal(size=(3, 4)),
        "taps": rng.normal(size=5),
        "mask": rng.random((7, 9)) < 0.6,
        "solid": rng.random((4, 5, 6)) < 0.7,
        "foot": np.array([[1, 0, 1, 1], [0, 1, 1, 0], [1, 1, 0, 0]], bool),
        "labels": rng.integers(0, 5, (7, 9)).astype("int32"),
        "places": rng.uniform(-4, 12, (2, 5, 3)),
        "band": np.diag(3.0 + side**1.5 / 9) - (abs(side[:, None] - side) == 1),
        "load": rng.normal(size=60),
    }


def expanded(line):
    """Each expression that a line stands for. `<a|b>` is a choice, and `<MODE>` a named one."""
    parts = re.split(r"<([^<>]*\|[^<>]*|[A-Z]+)>", line)
    options = [CHOICES.get(x, x).split("|") if n % 2 else [x] for n, x in enumerate(parts)]
    return ["".join(each) for each in itertools.product(*options)]


def table(text, *dtypes):
    """Parameters for a test: each line in the first dtype, and slow ones in others and on CUDA."""
    slow, cuda = [pytest.mark.slow], [pytest.mark.slow, pytest.mark.cuda]
    runs = ("cpu", dtypes[:1], []), ("rest", dtypes[1:], slow), ("cuda", dtypes[::2], cuda)
    return [
        pytest.param(line.strip(), over, id=f"{name}-{line.strip()[:70]}", marks=marks)
        for name, over, marks in runs
        for line in text.strip().splitlines()
    ]


def assert_same(found, expected, tolerance, dtype="float64"):
    if scipy.sparse.issparse(expected):
        assert isinstance(found, tensorwire.scipy.sparse.spmatrix) == scipy.sparse.isspmatrix(
            expected
        )
        found.to_scipy().tocsr().check_format()
        found, expected = found.toarray(), expected.toarray()
    if isinstance(found, tuple | list):
        assert len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, tolerance, dtype)
    elif isinstance(found, tw.Array):
        expected = np.array(expected)
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind in "fc":
            size = abs(expected[np.isfinite(expected)]).max(initial=0)
            single = 1e6 if {expected.dtype.char, np.dtype(dtype).char} & {*"fF"} else 1
            np.testing.assert_allclose(
                found.numpy(), expected, 0, tolerance * single * (size + 1e-3)
            )
        else:
            np.testing.assert_array_equal(found.numpy(), expected)
    else:
        assert not isinstance(found, np.ndarray)
        assert found == expected


def check(line, dtypes, tolerance=2e-10):
    """Where SciPy answers, ours is the same, with no download. Where not, ours may not crash."""
    compared, namespaces = 0, {}
    for package, xp in ("scipy", np), ("tensorwire.scipy", tw):
        namespaces[xp] = {k: importlib.import_module(f"{package}.{v}") for k, v in MODULES.items()}
        namespaces[xp] |= {"np": np, "xp": xp, "design": scipy.signal, "dense": dense}
    for expression, dtype in itertools.product(expanded(line), dtypes):
        theirs = {
            k: v.copy() for k, v in inputs(dtype).items() if re.search(rf"\b{k}\b", expression)
        }
        ours = {name: tw.asarray(value) for name, value in theirs.items()}
        with warnings.catch_warnings(action="ignore"), tw.implicit_downloads("raise"):
            try:
                expected = [eval(expression, theirs | namespaces[np]), *theirs.values()]
            except (TypeError, ValueError, RuntimeError, KeyError):
                expected = None
            try:
                found = [eval(expression, ours | namespaces[tw]), *ours.values()]
                tw.synchronize()
                if expected is not None:
                    assert_same(found, expected, tolerance, dtype)
                    compared += 1
            except BaseException as error:
                typed = (
                    isinstance(error, tw.errors.Error) and type(error) is not tw.errors.UnknownError
                )
                if expected is not None or not typed:
                    error.add_note(f"{expression} in {dtype}")
                    raise
    assert compared or dtypes[0] != "float64", "SciPy refuses every one of these"


def dense(a):
    return a.toarray() if hasattr(a, "toarray") else a
