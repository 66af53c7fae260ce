"""Any call that one of NumPy's functions takes, the drop-in's takes too, and means the same by."""

import inspect

import numpy as np
import pytest

import tensorwire.numpy
from support import numpy_samples
from support.comparing import find

Parameter = inspect.Parameter
BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
#: A released default must stay, and this one has no effect.
RELEASED = {"einsum": ["optimize defaults to True, not False"]}


def differences(theirs, ours):
    """How our parameters fall short of NumPy's. We may have more, if they are optional."""
    positional = [each for each in ours.values() if each.kind in BY_POSITION]
    kinds = {each.kind for each in ours.values()}
    matched = set()
    for position, wanted in enumerate(theirs.values()):
        if wanted.kind in VARIADIC:
            if wanted.kind is Parameter.VAR_POSITIONAL and wanted.kind not in kinds:
                yield f"lacks *{wanted.name}"
            continue
        found = ours.get(wanted.name)
        if wanted.kind in BY_POSITION:
            if position >= len(positional):
                if Parameter.VAR_POSITIONAL not in kinds:
                    yield f"{wanted.name} is not at position {position}"
                continue
            found = positional[position]
        if wanted.kind is not Parameter.POSITIONAL_ONLY and (
            found is None or found.name != wanted.name or found.kind is Parameter.POSITIONAL_ONLY
        ):
            yield f"{wanted.name} cannot be given by name"
            continue
        matched.add(found.name)
        if not same_default(wanted.default, found.default):
            yield f"{wanted.name} defaults to {found.default!r}, not {wanted.default!r}"
    for each in ours.values():
        if each.name not in matched and each.kind not in VARIADIC and each.default is each.empty:
            yield f"{each.name} is required"


def same_default(theirs, ours):
    if theirs is Parameter.empty:
        return True
    if theirs is np._NoValue or theirs is None:  # "not given", which each may spell in its own way
        return ours is not Parameter.empty
    if isinstance(theirs, type) and ours is None:  # a dtype, which None also chooses
        return True
    return ours is theirs or ours == theirs


def parameters(function):
    """None if it is no function, or one of NumPy's that does not tell."""
    try:
        found = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return None
    unnamed = [*found] == ["self", "args", "kwargs"] or (not found and inspect.isclass(function))
    return None if unnamed else found


@pytest.mark.parametrize("name", numpy_samples.load())
def test_a_function_has_numpys_parameters(name):
    theirs, ours = (parameters(find(module, name)) for module in (np, tensorwire.numpy))
    assert theirs is None or [*differences(theirs, ours)] == RELEASED.get(name, [])
    if callable(getattr(np.ndarray, name, None)):
        theirs, ours = (parameters(getattr(m.ndarray, name)) for m in (np, tensorwire.numpy))
        assert theirs is None or [*differences(theirs, ours)] == []


def test_the_comparison_finds_each_kind_of_difference():
    theirs = parameters(lambda a, axis=0, out=None, *, keepdims=False: None)
    assert [*differences(theirs, parameters(lambda x, axis=1, *, more: None))] == [
        "a cannot be given by name",
        "axis defaults to 1, not 0",
        "out is not at position 2",
        "keepdims cannot be given by name",
        "x is required",
        "more is required",
    ]


@pytest.mark.parametrize("path", ["", "linalg", "fft", "random", "emath", "lib.stride_tricks"])
def test_every_function_that_is_ours_has_samples(path):
    ours, theirs = (find(module, path) if path else module for module in (tensorwire.numpy, np))
    names = [name for name in dir(ours) if not name.startswith("_")]
    own = [name for name in names if getattr(ours, name) is not getattr(theirs, name)]
    functions = {f"{path}.{name}".lstrip(".") for name in own if callable(getattr(ours, name))}
    with_streams_of_their_own = {"random.Generator", "random.default_rng"}
    assert functions - with_streams_of_their_own - numpy_samples.load().keys() == set()
