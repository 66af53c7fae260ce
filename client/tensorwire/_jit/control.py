"""Loops and branches that the server decides, with JAX's arguments.

Inside `jit` each is part of the function. Outside, each is traced and called once, without a wait.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.dispatch import call
from tensorwire._jit import joins, trees
from tensorwire._jit.loops import STATES, record_loop
from tensorwire._jit.recorder import Recorder
from tensorwire._jit.trace import Trace
from tensorwire._jit.traced import Region, TracedNumber
from tensorwire._session.recording import current
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import creation
from tensorwire_api.wire.functions import BRANCH, ELSE, END

T = TypeVar("T")

_BRANCHES = "cond: the results of the two branches"


def _traced(
    name: str, functions: dict[str, Any], arrays: Any, record: Callable[[Recorder], Any]
) -> Any:
    """Run `record` in this thread's trace, or else in one of its own."""
    for parameter, function in functions.items():
        if not callable(function):
            raise errors.SignatureError(
                "{op}: {argument} is a {type}, not a function",
                op=name,
                argument=parameter,
                type=type(function).__name__,
            )

    def run() -> Any:
        recorder: Recorder = current()
        for _, leaf in trees.leaves(arrays):  # first, since they decide the session and device
            if isinstance(leaf, Array):
                recorder.traced(leaf)
        return record(recorder)

    return run() if current() else Trace(run, (), {}).call([])


def while_loop(cond_fun: Callable[[T], Any], body_fun: Callable[[T], T], init_val: T) -> T:
    """`while cond_fun(state): state = body_fun(state)` on the server, from `init_val`.

    The state is arrays and numbers in any nest of tuples, lists and dicts, and keeps its structure,
    shapes and dtypes. An array that the body gives back as it came is not copied, so writes into it
    reach the caller's. Gives the last state.
    """

    def record(recorder: Recorder) -> Any:
        recorder.has_while_loop = True
        return record_loop(recorder, "while_loop", cond_fun, body_fun, init_val)

    functions = {"cond_fun": cond_fun, "body_fun": body_fun}
    return _traced("while_loop", functions, init_val, record)  # type: ignore[no-any-return]


def fori_loop(
    lower: int | Array,
    upper: int | Array,
    body_fun: Callable[[Any, T], T],
    init_val: T,
    *,
    unroll: int | bool | None = None,
) -> T:
    """`for i in range(lower, upper): state = body_fun(i, state)` on the server, from `init_val`.

    The state is as in `while_loop`. `i` is traced, and acts as a Python int does in arithmetic and
    as an index. `unroll` changes nothing.
    """

    def record(recorder: Recorder) -> Any:
        first, end = _bound("lower", lower), _bound("upper", upper)
        return _counted(recorder, "fori_loop", first, end, body_fun, init_val)

    arrays = init_val, lower, upper
    return _traced("fori_loop", {"body_fun": body_fun}, arrays, record)  # type: ignore[no-any-return]


def _bound(name: str, value: Any) -> Any:
    if isinstance(value, Array) and not value.shape and value.dtype in dtypes.INTEGER:
        copy: Any = value.astype(dtypes.int64)  # the body may write to the original
        return TracedNumber(copy)
    if isinstance(value, Array) or not hasattr(value, "__index__"):
        raise errors.DTypeError(
            "fori_loop: {argument} is {given}, not an int or a 0-d integer array",
            argument=name,
            given=joins.kind_of(value) or f"a {type(value).__name__}",
        )
    return operator.index(value)


def _counted(
    recorder: Recorder, name: str, first: Any, end: Any, body: Callable[[Any, Any], Any], state: Any
) -> Any:
    def step(pair: Any) -> Any:
        after = body(*pair)
        trees.matching(state, after, f"{name}: {STATES}")  # for an error that omits the index
        return pair[0] + 1, after

    return record_loop(recorder, name, lambda pair: pair[0] < end, step, (first, state), "[1]")[1]


def scan(
    f: Callable[[T, Any], tuple[T, Any]],
    init: T,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[T, Any]:
    """`for x in xs: carry, y = f(carry, x)` on the server. Gives the last carry and each `y`.

    `xs` is arrays in any nest, which are walked together along their first axis; with none, give
    `length`. The carry is as the state of `while_loop`. `unroll` changes nothing.
    """

    def record(recorder: Recorder) -> Any:
        rows = trees.mapped(lambda x: joins.on_server(recorder, x), xs)
        count, outer = _length(rows, length), recorder.region
        stacks: list[Any] = []

        def stacked(y: Any, place: Any) -> Any:
            if (kind := joins.kind_of(y := joins.on_server(recorder, y))) is None:
                return y
            device = y.device if isinstance(y, Array) else joins.home(recorder)
            with recorder.inside(outer):
                stack = _empty((count, *kind.shape), kind.dtype, device)
            stack[place] = y
            return stack

        def body(i: Any, carry: Any) -> Any:
            place = count - 1 - i if reverse else i
            pair = f(carry, trees.mapped(lambda x: x if x is None else x[place], rows))
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise errors.SignatureError("scan: f must return a pair: the carry, and y or None")
            stacks[:] = [trees.mapped(lambda y: stacked(y, place), pair[1])]
            return pair[0]

        return _counted(recorder, "scan", 0, count, body, init), stacks[0]

    return _traced("scan", {"f": f}, (init, xs), record)  # type: ignore[no-any-return]


def _length(xs: Any, length: int | None) -> int:
    lengths = [] if length is None else [operator.index(length)]
    for path, x in trees.leaves(xs):
        if isinstance(x, Array) and x.shape:
            lengths.append(x.shape[0])
        elif x is not None:
            raise errors.SignatureError("scan: xs{path} is not an array with an axis", path=path)
    if not lengths:
        raise errors.SignatureError("scan: give xs or length")
    if len(set(lengths)) > 1 or lengths[0] < 0:
        raise errors.ShapeError(
            "scan: needs one length, from 0 up, and has {lengths}", lengths=lengths
        )
    return lengths[0]


def _empty(shape: tuple[int, ...], dtype: dtypes.DType, device: Any) -> Any:
    return call(Array, creation.empty, (shape,), {"dtype": dtype, "device": device})


def cond(pred: Any, true_fun: Callable[..., T], false_fun: Callable[..., T], *operands: Any) -> T:
    """`true_fun(*operands) if pred else false_fun(*operands)`, decided on the server.

    Both are traced, and must give the same structure, shapes and dtypes. Only one runs, so only its
    writes take effect.
    """

    def record(recorder: Recorder) -> Any:
        given = trees.mapped(lambda x: joins.on_server(recorder, x), operands)
        if isinstance(pred, bool | np.bool_):
            return (true_fun if pred else false_fun)(*given)
        decides = joins.predicate(recorder, "cond", pred)._id
        yes, no = Region(recorder), Region(recorder)
        with joins.nested(recorder):
            with recorder.inside(yes):
                results = true_fun(*trees.mapped(lambda x: x, given))
                firsts = [(path, joins.on_server(recorder, x)) for path, x in trees.leaves(results)]
            with recorder.inside(no):
                others = false_fun(*trees.mapped(lambda x: x, given))
                seconds = [
                    joins.on_server(recorder, x) for x in trees.matching(results, others, _BRANCHES)
                ]
        merged = [
            _merged(recorder, _BRANCHES + joins.at(path), {yes: first, no: second})
            for (path, first), second in zip(firsts, seconds, strict=True)
        ]
        recorder.region.records += [BRANCH, decides], *yes.records, [ELSE], *no.records, [END]
        return trees.refilled(results, merged)

    functions = {"true_fun": true_fun, "false_fun": false_fun}
    return _traced("cond", functions, (operands, pred), record)  # type: ignore[no-any-return]


def _merged(recorder: Recorder, what: str, values: dict[Region, Any]) -> Any:
    """One leaf of a branch's result: a buffer that each of the two regions fills."""
    first, second = values.values()
    if first is second and isinstance(first, Array):
        return first
    if (kind := joins.kind_of(first)) is None:
        joins.require_same_constant(first, second, what)
        return first
    kind = joins.joined(kind, second, what)
    arrays = [x for x in (first, second) if isinstance(x, Array) and type(x) is not TracedNumber]
    buffer = _empty(kind.shape, kind.dtype, arrays[0].device if arrays else joins.home(recorder))
    for region, value in values.items():
        with recorder.inside(region):
            buffer[...] = value
    return buffer if arrays else kind.dress(buffer)
