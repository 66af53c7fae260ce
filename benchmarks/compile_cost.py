"""What `tw.jit` costs: a first call as the trace grows, and working memory against NumPy's."""

import contextlib
import functools
import math
import random
import re
import tracemalloc
from time import perf_counter

import numpy as np

import tensorwire as tw
from contenders import JIT, our_server
from programs import bodies, gravity, heat

GROWTH = 10
MEMORY_SHARE = 0.1


def _repeating(xp, u, steps):
    return heat.cool(u, steps)


def _shrinking(xp, a, steps):
    """Every step has views of another size."""
    for i in range(1, steps + 1):
        a[i] += xp.sum(a[:i] * a[i - 1 :: -1]) / (8 * i)
    return a


def _varied(xp, bits, steps):
    """Steps in a random order, so that few kernels repeat. Each can be undone, so all matter."""
    mixers = [
        lambda v: v * 5 + 1,
        lambda v: (v >> 7) ^ v,
        lambda v: v[::-1] - v,
        lambda v: v + xp.sum(v),
        lambda v: xp.where(v > 0, v * 3, ~v),
        lambda v: xp.roll(v, 1) * v,
    ]
    x, y = bits[0], bits[1]
    for mixer in random.Random(0).choices(mixers, k=steps):
        x, y = y, x ^ mixer(y)
    return xp.stack([x, y])


# The arrays are small, so that a first call is nearly all tracing and compiling.
_TRACES = [
    ("a stencil", _repeating, lambda rng: rng.random((32, 32)), 100),
    ("slices of ever-new sizes", _shrinking, lambda rng: rng.random(2001), 200),
    ("varied integer ops", _varied, lambda rng: rng.integers(2**62, size=(2, 256)), 100),
]


@contextlib.contextmanager
def _new_server():
    with our_server(JIT) as (_, address), tw.connect(address):
        yield


def _first_call(work, host, steps):
    """Milliseconds, on a server that has cached no kernel of this program."""
    with _new_server():
        # Loading the compiler is a fixed cost, which would make the growth look smaller.
        tw.jit(lambda x: x * x + x)(tw.ones(64, dtype=tw.int8))
        x, function = tw.asarray(host), tw.jit(functools.partial(work, tw))
        tw.synchronize()
        start = perf_counter()
        result = function(x, steps)
        tw.synchronize()
        seconds = perf_counter() - start
        result, expected = np.asarray(result), work(np, host.copy(), steps)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(result, expected, rtol=1e-10, equal_nan=False)
    else:
        np.testing.assert_array_equal(result, expected)
    return 1e3 * seconds


def _gravity_memory():
    """MiB beyond the inputs: NumPy's peak, and what `explain` gives."""
    hosts = bodies(np.random.default_rng(0))
    tracemalloc.start()
    expected = gravity(np, *hosts)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    with _new_server():
        step, arrays = tw.jit(functools.partial(gravity, tw)), [*map(tw.asarray, hosts)]
        np.testing.assert_allclose(np.asarray(step(*arrays)), expected, rtol=0, atol=1e-12)
        found = re.search(r"working memory: ([\d,]+) bytes\s*$", step.explain(*arrays))
    ours = int(found[1].replace(",", "")) if found else math.nan  # which misses the target
    return [peak / 2**20], [ours / 2**20]


def measure(rounds):
    """Yield a title, a unit, two lists of figures, and the most that second / first may be."""
    for title, work, make, steps in _TRACES:
        host, lengths = make(np.random.default_rng(0)), (steps, GROWTH * steps)
        pairs = [[_first_call(work, host, length) for length in lengths] for _ in range(rounds)]
        title = f"first call of {title}, from {lengths[0]:,} steps to {lengths[1]:,}"
        yield title, "ms", *zip(*pairs, strict=True), GROWTH
    title = "working memory of gravity, from NumPy's peak to ours"
    yield title, "MiB", *_gravity_memory(), MEMORY_SHARE
