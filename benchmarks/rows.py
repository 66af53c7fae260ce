"""The rows of the table: what is timed, who takes part, and the targets."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import compilers
import tensorwire as tw
from compilers import JAX, NUMBA
from contenders import (
    DASK,
    FIXED,
    FLIGHT,
    FLIGHT_BATCHES,
    FLIGHT_METADATA,
    GRPCIO,
    JIT,
    LATER,
    NUMPY,
    RPYC,
    SHARED,
    TENSORWIRE,
    UNFUSED,
)
from programs import bodies, gelu, gravity, heat, softmax
from trials import BULK_MIB, adds, bounded, compute, first_tokens, search, tokens, transfer

# isort: split
import conjugate_gradients  # `programs` has put the examples on the path


class Ratio(NamedTuple):
    """One of ours against a rival. A target is the least speed-up, or else the most time."""

    rival: str
    speed: float | None = None
    time: float | None = None
    ours: str = TENSORWIRE


class Row(NamedTuple):
    key: str
    title: str
    unit: str
    trial: Callable
    contenders: tuple[str, ...] = (TENSORWIRE, UNFUSED, NUMPY)
    ratios: tuple[Ratio, ...] = (Ratio(NUMPY),)
    delayed: bool = False


def _normal(*arrays):
    """Inputs, from a shape and a dtype for each."""
    return lambda rng: [(4 * rng.standard_normal(s, np.float32)).astype(d) for s, d in arrays]


def _heat(n, steps, steps_a_call=None):
    """On a random plate: a smooth one changes so little that a skipped step would not show."""
    each = steps_a_call or steps

    def compiled(name):
        cool = tw.jit(heat.cool) if name == JIT else compilers.load(name).cool

        def calls(u):
            for _ in range(steps // each):
                u = cool(u, each)
            return u

        return calls

    def plate(rng):
        return [rng.random((n, n))]

    return compute(
        lambda _, u: heat.cool(u, steps), plate, steps, compiled=compiled, rtol=1e-10, atol=0
    )


def _whole(work, inputs, **tolerances):
    """`work` as one compiled function. The rivals' modules have theirs under the same name."""

    def compiled(name):
        if name == JIT:
            return tw.jit(functools.partial(work, tw))
        return getattr(compilers.load(name), work.__name__)

    return compute(work, inputs, compiled=compiled, **tolerances)


def _solver(n):
    """A solve is so short that a round has several, and each is waited for."""

    def compiled(name):
        if name == JIT:
            return lambda source: conjugate_gradients.solve(source)[0]
        return compilers.load(name).solve

    def plain(xp, _):  # its source is ones too
        return heat.steady_state(xp, n)

    ones = np.ones((n, n))
    return compute(plain, lambda _: [ones], compiled=compiled, calls=10, waits=1, rtol=1e-7, atol=0)


def _jit(key, title, unit, trial, speed=None, rivals=(JAX, NUMBA)):
    names = JIT, TENSORWIRE, NUMPY, *rivals
    return Row(f"jit-{key}", title, unit, trial, names, (Ratio(NUMPY, speed=speed, ours=JIT),))


def _adam(xp, weights, gradient, mean, square):
    mean *= 0.9
    mean += 0.1 * gradient
    square *= square
    square += 0.001 * gradient * gradient
    weights -= 0.01 * mean / (xp.sqrt(square) + 1e-8)
    return weights


def _expression(key, title, work, *arrays, moving=False):
    return Row(key, title, "ms", compute(work, _normal(*arrays), moving=moving))


def _eliminate(xp, a):
    for i in range(len(a)):
        for j in range(len(a)):
            a[i, j] -= a[i, :j] @ a[:j, j]
    return a


def _changing(key, code, step, shape, time):
    names, ratios = (TENSORWIRE, FIXED, NUMPY), (Ratio(FIXED, time=time), Ratio(NUMPY))
    return Row(key, f"{code}, with a changing `i`", "us", bounded(step, shape), names, ratios)


def _transfer(direction):
    ratios = Ratio(FLIGHT, speed=0.8), Ratio(FLIGHT, speed=1.8, ours=SHARED), Ratio(GRPCIO)
    names, title = (TENSORWIRE, SHARED, FLIGHT, GRPCIO, RPYC, DASK), f"{BULK_MIB} MiB {direction}"
    return Row(direction, title, "MiB/s", transfer(direction), names, ratios)


def _delayed(row, **changes):
    plain = {
        "key": f"{row.key}+10ms",
        "title": f"{row.title}, 10 ms away",
        "contenders": tuple(name for name in row.contenders if name != UNFUSED),
        "ratios": tuple(Ratio(each.rival) for each in row.ratios),
    }
    return row._replace(**plain | changes, delayed=True)


_16M, _8M, _SQUARE = (2**24, "float32"), (2**23, "float32"), ((4096, 4096), "float32")
_CALLERS = TENSORWIRE, FLIGHT_BATCHES, FLIGHT_METADATA, RPYC, DASK

_SMALL_HEAT = Row(
    "heat-small", "heat step, 128 x 128", "us", _heat(128, 1000), ratios=(Ratio(NUMPY, time=1.5),)
)
_GPT2 = Row("gpt2", "distilgpt2, a token", "ms", tokens, ratios=(Ratio(NUMPY, time=1.1),))
_CHAIN = Row(
    "chain",
    "chain of tiny ops",
    "ops/s",
    adds({None: 20_000, DASK: 100}, reads=False),
    (*_CALLERS, NUMPY),
    (Ratio(FLIGHT_BATCHES, speed=5), Ratio(FLIGHT_METADATA, speed=5), Ratio(NUMPY)),
)
_READ = Row(
    "read",
    "one op and a read",
    "us",
    adds({None: 500, DASK: 20}, reads=True),
    (*_CALLERS, GRPCIO),
    (Ratio(GRPCIO, time=1.5), Ratio(FLIGHT_METADATA), Ratio(RPYC)),
)

ROWS = [
    _expression("gelu", "GELU, 16M float32", gelu, _16M)._replace(ratios=(Ratio(NUMPY, speed=2),)),
    Row("heat", "heat step, 4096 x 4096", "ms", _heat(4096, 3), ratios=(Ratio(NUMPY, speed=2),)),
    Row("heat-medium", "heat step, 360 x 360", "us", _heat(360, 300)),
    _SMALL_HEAT,
    _GPT2,
    Row(
        "gpt2-first",
        "distilgpt2, a token of a session's first text",
        "ms",
        first_tokens,
        (TENSORWIRE, LATER, NUMPY),
        (Ratio(LATER, time=1), Ratio(NUMPY)),
    ),
    _changing("rows", "`m[i] + 1`", lambda m, i: m[i] + 1, (20_000, 16), time=1.5),
    _changing("prefixes", "`v[:i] @ v[:i]`", lambda v, i: v[:i] @ v[:i], (10_000,), time=3),
    Row(
        "scalars",
        "`a[i, j] -= a[i, :j] @ a[:j, j]`",
        "us",
        compute(_eliminate, lambda rng: [rng.random((100, 100)) / 100], 100 * 100),
    ),
    Row(
        "search",
        "top 10 of 200,000 x 384 float32, awaited",
        "ms",
        search(200_000, 384),
        (TENSORWIRE, NUMPY),
        (Ratio(NUMPY, time=1.2),),
    ),
    _CHAIN,
    _READ,
    _transfer("up"),
    _transfer("down"),
    _expression(
        "mixed",
        "int16, float32 and float64 mixed, 8M",
        lambda xp, a, b, c: (a * b + 1) * c - a / 3,
        (2**23, "int16"),
        _8M,
        (2**23, "float64"),
    ),
    _expression(
        "broadcast",
        "distances by broadcasting, 4096 x 4096",
        lambda xp, a, b: xp.sqrt((a[:, None] - a) ** 2 + (b[:, None] - b) ** 2),
        *[(4096, "float32")] * 2,
    ),
    _expression(
        "where",
        "Huber loss with where, 16M",
        lambda xp, x: xp.where(xp.abs(x) < 1, 0.5 * x * x, xp.abs(x) - 0.5),
        _16M,
    ),
    _expression("in-place", "optimizer step in place, 8M", _adam, *[_8M] * 4),
    _expression("softmax", "softmax, 4096 x 4096", softmax, _SQUARE),
    _expression("matmul", "matmul, 2048 x 2048", lambda xp, x: x @ x, ((2048, 2048), "float32")),
    _expression("moving", "upload, one op, download, 16M", lambda xp, x: x + 1, _16M, moving=True),
    Row(
        "solver",
        "conjugate gradients, 32 x 32, a read an iteration",
        "ms",
        compute(lambda xp: heat.steady_state(xp, 32), lambda _: []),
    ),
    _jit("heat-small", "heat step, 128 x 128", "us", _heat(128, 1000), speed=4),
    _jit("heat-calls", "heat step, 128 x 128, a call a step", "us", _heat(128, 1000, 1)),
    _jit(
        "gravity",
        "gravity by broadcasting, 2,000 bodies",
        "ms",
        _whole(gravity, bodies, rtol=0, atol=1e-12),
        speed=8,
    ),
    _jit("solver", "conjugate gradients, 32 x 32, in a `while_loop`", "ms", _solver(32), speed=2),
    _jit("gpt2", "distilgpt2, a token", "ms", tokens, speed=0.95, rivals=(JAX,)),
    _jit("gelu", "GELU, 16M float32", "ms", _whole(gelu, _normal(_16M), atol=1e-5)),
    _jit("softmax", "softmax, 4096 x 4096", "ms", _whole(softmax, _normal(_SQUARE), atol=0)),
    _jit("heat", "heat step, 4096 x 4096", "ms", _heat(4096, 3)),
    _delayed(_SMALL_HEAT),
    _delayed(_GPT2),
    _delayed(_CHAIN),
    _delayed(_READ, trial=adds({None: 15}, reads=True), unit="ms"),
]
