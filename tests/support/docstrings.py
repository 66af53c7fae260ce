"""Running the examples of a docstring of the installed NumPy's, on NumPy and on the drop-in.

An example is one `>>>` statement. What it shows is its value, the variables that it names, what it
prints and what it raises. NumPy's own run is the reference, and not the text in the docstring.
"""

import ast
import builtins
import contextlib
import dataclasses
import doctest
import io
import numbers
import re
import types
import warnings

import numpy as np

import tensorwire as tw

_OWNERS = ("", "linalg", "fft", "random", "emath", "lib.stride_tricks", "ndarray", "ufunc")
#: Examples that are not run at all: plots, the network, timings, and reports about the install.
_NOT_RUN = re.compile(r"plt\b|matplotlib|://|timeit|DataSource|\b(info|test|show_\w+|help)\(")
#: Values that even NumPy does not repeat, or that come from the server's own random streams.
_UNREPEATABLE = re.compile(r"default_rng|Generator|\bempty(_like)?\(|\bndarray\(")
_TOLERANCES = {"e": 4e-3, "f": 2e-5, "F": 2e-5}


def docstrings():
    """The examples of every public name that has some, by the first of its names."""
    found, seen = {}, set()
    for path in _OWNERS:
        owner = np
        for part in filter(None, path.split(".")):
            owner = getattr(owner, part)
        for name in sorted(getattr(owner, "__all__", None) or dir(owner)):
            value = None if name.startswith("_") else getattr(owner, name)
            text = value.__doc__ or ""
            if ">>>" in text and text not in seen and not isinstance(value, types.ModuleType):
                seen.add(text)
                found[f"{path}.{name}".lstrip(".")] = doctest.DocTestParser().get_examples(text)
    return found


def _is_plain(value):
    """Whether a value holds no text, dates, objects, records, masks or extended precision."""
    if isinstance(value, list):
        return all(_is_plain(each) and not isinstance(each, str | bytes) for each in value)
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray:
        return False
    dtype = value.dtype if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(dtype, np.dtype):
        return dtype.kind in "biufc" and dtype.char not in "gG"
    return True


class _Watching(ast.NodeTransformer):
    """Passes the value of each call, index and list through `_watch`."""

    def visit(self, node):
        self.generic_visit(node)
        read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if read and isinstance(node, ast.Call | ast.Subscript | ast.List):
            return ast.Call(ast.Name("_watch", ast.Load()), [node], [])
        return node


def _frozen(value):
    """What is compared of a value. Later examples do not change it."""
    if isinstance(value, tuple | list):
        return [*map(_frozen, value)]
    if isinstance(value, dict):
        return [*map(_frozen, value.items())]
    if isinstance(value, tw.Array):
        return value.numpy()
    if isinstance(value, np.ndarray | np.generic) or type(value).__name__ == "poly1d":
        return np.array(value)
    if isinstance(value, numbers.Number | str | bytes | slice | np.dtype | None):
        return value
    return "an object"


@dataclasses.dataclass
class _Shown:
    names: set
    stored: set
    values: dict = dataclasses.field(default_factory=dict)
    error: Exception | None = None
    plain: bool = True


def _importer(root):
    def load(name, *rest, **named):
        first, dot, inner = name.partition(".")
        if first != "numpy":
            return __import__(name, *rest, **named)
        found = __import__(root + dot + inner, *rest, **named)
        return found.numpy if found is tw else found

    return load


def _run_one(source, scope):
    tree = ast.parse(source)
    found = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    stored = {node.id for node in found if isinstance(node.ctx, ast.Store)}
    shown = _Shown({node.id for node in found}, stored)

    def watch(value):
        shown.plain &= _is_plain(value)
        return value

    scope["_watch"] = watch
    tree = ast.fix_missing_locations(_Watching().visit(tree))
    last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(tree, "example", "exec"), scope)
            if last is not None:
                scope["_"] = eval(compile(ast.Expression(last), "example", "eval"), scope)
                shown.values["the result"] = _frozen(watch(scope["_"]))
        shown.values["the output"] = printed.getvalue()
        for name in sorted(shown.names & scope.keys()):
            shown.values[name] = _frozen(watch(scope[name]))
    except Exception as error:  # noqa: BLE001 - an example may show any error
        shown.error = error
    return shown


def _run(sources, root):
    load = _importer(root)
    scope = {"__builtins__": vars(builtins) | {"__import__": load}, "np": load("numpy")}
    np.random.seed(0)
    with warnings.catch_warnings(action="ignore"), np.errstate(), np.printoptions():
        return [_run_one(source, scope) for source in sources]


def _differ(found, expected, values):
    """How two frozen values differ, or None. Without `values`, only shapes and dtypes count."""
    if isinstance(expected, list):
        if not isinstance(found, list) or len(found) != len(expected):
            return f"{found!r}, not {expected!r}"
        pairs = zip(found, expected, strict=True)
        return next(filter(None, (_differ(*pair, values) for pair in pairs)), None)
    if not isinstance(expected, np.ndarray | int | float | complex):
        same = not isinstance(found, np.ndarray) and found == expected
        return None if same or not values else f"{found!r}, not {expected!r}"
    # A Python number has no dtype of its own, so only its kind must agree.
    exact = isinstance(expected, np.ndarray)
    found, expected = np.asarray(found), np.asarray(expected)
    kinds = [each.dtype if exact else each.dtype.kind for each in (found, expected)]
    if found.shape != expected.shape or kinds[0] != kinds[1]:
        return f"{found.dtype}{found.shape}, not {expected.dtype}{expected.shape}"
    if expected.dtype.kind in "fc":
        close = _TOLERANCES.get(expected.dtype.char, 1e-9)
        same = np.allclose(found, expected, rtol=close, atol=close, equal_nan=True)
    else:
        same = np.array_equal(found, expected)
    return None if same or not values else f"{found!r}, not {expected!r}"


def _difference(ours, theirs, values):
    if theirs.error is not None:
        kind = next(each for each in type(theirs.error).__mro__ if each.__module__ == "builtins")
        return None if isinstance(ours.error, kind) else f"does not raise {kind.__name__}"
    if ours.error is not None:
        return f"raises {ours.error!r}"
    for name, expected in theirs.values.items():
        if said := _differ(ours.values.get(name), expected, values):
            return f"{name} is {said}"
    return None


def _is_runnable(example):
    with contextlib.suppress(SyntaxError):
        return bool(ast.parse(example.source).body) and not _NOT_RUN.search(example.source)
    return False


def compare(examples):
    """For each example that uses plain numbers: its source, and how we differ or else None."""
    examples = [*filter(_is_runnable, examples)]
    sources = [example.source for example in examples]
    runs = zip(examples, _run(sources, "numpy"), _run(sources, "tensorwire.numpy"), strict=True)
    # Both spread: what is made from such a variable is such a variable too.
    not_plain, unrepeatable = set(), set()
    for example, theirs, ours in runs:
        read = theirs.names - theirs.stored
        broken = theirs.error is not None and example.exc_msg is None
        if broken or not theirs.plain or read & not_plain:
            not_plain |= theirs.stored
            continue
        not_plain -= theirs.stored
        values = not (_UNREPEATABLE.search(example.source) or theirs.names & unrepeatable)
        if not values:
            unrepeatable |= theirs.stored
        if not example.source.startswith(("import ", "from ")):
            yield example.source.strip(), _difference(ours, theirs, values)
