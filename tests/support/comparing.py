"""Running a sample of the drop-in on NumPy and on the server, and finding how they differ."""

import ast
import functools
import types
import warnings

import numpy as np

import tensorwire as tw
import tensorwire.numpy
from support.numpy_samples.inputs import inputs
from tensorwire._core.scalars import is_scalar

_TOLERANCES = {"e": 4e-3, "f": 2e-5, "F": 2e-5}
#: The classes by which a program may catch one of NumPy's errors.
_CAUGHT_AS = (
    np.linalg.LinAlgError,
    ValueError,
    TypeError,
    IndexError,
    OverflowError,
    ZeroDivisionError,
    AssertionError,
    AttributeError,
    KeyError,
    OSError,
)


class NotApplicableError(Exception):
    """The sample cannot be run in that form."""


def find(module, name):
    return functools.reduce(getattr, name.split("."), module)


def _as_method(name):
    def call(first=None, /, *rest, **named):
        if not isinstance(first, np.ndarray | tw.Array):
            raise NotApplicableError
        return getattr(first, name)(*rest, **named)

    return call


def applies(name, form):
    """Whether a function can be called in that form."""
    if form == "method":
        return callable(getattr(np.ndarray, name, None))
    theirs = find(np, name)
    return form == "drop-in" or isinstance(theirs, np.ufunc) or hasattr(theirs, "_implementation")


@functools.cache
def _compiled(text):
    """The statements, the last expression, and the inputs that they name."""
    tree = ast.parse(text.replace("{f}", "_function"))
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    last = compile(ast.Expression(tree.body.pop().value), text, "eval")
    return compile(tree, text, "exec"), last, sorted(names & inputs().keys())


def _run(text, module, function, arrays):
    statements, last, _ = _compiled(text)
    names = arrays | {"np": module, "host": np, "_function": function}
    exec(statements, names)
    return eval(last, names)


def _leaves(value):
    if isinstance(value, types.GeneratorType | dict):
        value = [*(value.items() if isinstance(value, dict) else value)]
    if isinstance(value, tuple | list):
        yield getattr(value, "_fields", "tuple" if isinstance(value, tuple) else "list"), len(value)
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _shares(first, second):
    return first is second or (first._named is not None and first._named is second._named)


def _compare(found, expected, sample, pairs):
    if not isinstance(expected, np.ndarray | np.generic):
        same = found.item() if isinstance(found, tw.Array) and not found.ndim else found
        if isinstance(expected, float | complex):
            np.testing.assert_allclose(same, expected, rtol=1e-9 * sample.tolerance)
        else:
            assert not isinstance(same, tw.Array), f"gave an array, not {expected!r}"
            assert same == expected, f"{same!r} != {expected!r}"
        return
    ours = isinstance(found, tw.Array)
    assert ours or (sample.on_host and type(found) is type(expected)), f"gave a {type(found)}"
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), (
        f"gave {found.dtype}{found.shape}, not {expected.dtype}{expected.shape}"
    )
    if ours:
        scalar = isinstance(expected, np.generic)
        assert is_scalar(found) == scalar, f"should {'' if scalar else 'not '}be a scalar"
        for name, (mine, theirs) in pairs.items() if expected.size else ():
            view = np.shares_memory(expected, theirs)
            assert _shares(found, mine) == view, f"should {'' if view else 'not '}view {name}"
        found = found.numpy()
    if sample.values and expected.dtype.kind in "fc":
        tolerance = _TOLERANCES.get(expected.dtype.char, 1e-9) * sample.tolerance
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    elif sample.values:
        np.testing.assert_array_equal(found, expected)


def _compare_errors(error, refusal, typed):
    missing = [c for c in _CAUGHT_AS if issubclass(refusal[0], c) > isinstance(error, c)]
    assert not missing, f"raised {error!r}, where NumPy raises {refusal}"
    if typed:
        ours = tw.errors.Error | AssertionError | AttributeError | OSError
        assert isinstance(error, ours), f"{error!r} is not a typed error"


def check(name, sample, form, device=None):
    """The sample gives NumPy's results or its class of error, and leaves the same in its inputs."""
    theirs = {each: inputs()[each].copy() for each in _compiled(sample.text)[2]}
    if form != "drop-in" and not theirs:
        raise NotApplicableError
    module = np if form == "numpy" else tensorwire.numpy
    functions = [_as_method(name) if form == "method" else find(m, name) for m in (np, module)]
    expected = refusal = None
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            expected = [*_leaves(_run(sample.text, np, functions[0], dict(theirs)))]
        except _CAUGHT_AS as error:
            refusal = type(error), str(error)
        ours = {each: tw.asarray(inputs()[each], device=device) for each in theirs}
        try:
            with tw.implicit_downloads("allow" if sample.downloads else "raise"):
                found = [*_leaves(_run(sample.text, module, functions[1], dict(ours)))]
            for each in (*found, *ours.values()) if refusal else ():
                if isinstance(each, tw.Array):
                    each.numpy()  # some errors surface only at a read
        except (*_CAUGHT_AS, tw.errors.Error) as error:
            if refusal is None:
                raise
            _compare_errors(error, refusal, typed=form != "numpy" and not sample.on_host)
            return
        assert refusal is None, f"gave a result, where NumPy raises {refusal}"
        assert len(found) == len(expected), f"gave {len(found)} items, not {len(expected)}"
        if form == "numpy" and any(isinstance(each, np.ndarray | np.generic) for each in found):
            # None of our arrays reached the function, or else the download would have raised.
            raise NotApplicableError
        pairs = {each: (ours[each], theirs[each]) for each in theirs}
        for pair in zip(found, expected, strict=True):
            _compare(*pair, sample, pairs)
        for pair in pairs.values():
            _compare(*pair, sample, {})
