"""The work that gpu.py times.

Inputs are random, and each step feeds the next. No chain of steps forgets its input or blows up,
so a step that is skipped, or an element that is never computed, shows in the final result.

A work takes the sizes, and gives its inputs and `build`. For a contender, `build` gives the
function that is timed, which takes those inputs and returns a list of arrays.
"""

import numpy as np

import compilers
from compilers import JAX
from programs import gelu, gpt2, heat

OURS, JIT, CUPY, FUSE, TORCH = "tensorwire", "tw.jit", "CuPy", "cupy.fuse", "PyTorch"


def _random(shape, dtype="float32"):
    return np.random.default_rng(0).random(shape, dtype)


def _repeated(step, size):
    def steps(x, *constants):
        for _ in range(size.repeats):
            x = step(x, *constants)
        return [x]

    return steps


def gelu_steps(size):
    """Values from about 2.3 to 4 sink slowly, and so record how many steps there were."""

    def build(who):
        def activate(x):
            return gelu(who.xp, x)

        step = who.compile(activate)

        def steps(x):
            # Part of each result is kept. Else two steps could be fused into one pass over
            # memory, and the comparison with a copy's bandwidth would mean nothing.
            firsts = []
            for _ in range(size.repeats):
                x = step(x)
                firsts.append(x[:1] * 2)
            return [x, who.xp.stack(firsts)]

        return steps

    return [8 * _random(size.elements) - 4], build


def copies(size):
    def build(who):
        def steps(x, y):
            for _ in range(size.repeats):
                who.xp.copyto(y, x)  # the driver's copy; `x.copy` is slower
                x, y = y, x
            return [x]

        return steps

    return [_random(size.elements), np.zeros(size.elements, "float32")], build


def products(size):
    """By a dense orthogonal matrix, which keeps the values' size."""
    rng = np.random.default_rng(1)
    a, b = (np.linalg.qr(rng.standard_normal((n, n), "float32")).Q for n in (size.side // 8, 8))
    inputs = [4 * _random((size.side, size.side)) - 2, np.kron(a, b)]
    return [each.astype("float16") for each in inputs], lambda _: _repeated(
        lambda x, q: x @ q, size
    )


def softmax_steps(size):
    """As plain arithmetic, so that every contender has the same program.

    A row sums to minus its length. With a sum of 1, every row would be flat after two steps; this
    way its differences change sign at each step, and fade only slowly.
    """

    def build(who):
        xp = who.xp

        def exponentials(x, top):
            return xp.exp(x - top)

        # cupy.fuse refuses `keepdims`, so it gets the elementwise part between the reductions.
        inner = who.compile(exponentials) if who.name == FUSE else exponentials

        def step(x):
            powers = inner(x, xp.max(x, axis=-1, keepdims=True))
            return powers / (xp.sum(powers, axis=-1, keepdims=True) / -size.side)

        return _repeated(step if who.name == FUSE else who.compile(step), size)

    return [2 * _random((size.side, size.side))], build


def heat_steps(side, size):
    """For `tw.jit` and `jax.jit`, the loop of steps is inside the compiled function."""

    def change(up, down, left, right, middle):
        return 0.2 * (up + down + left + right - 4.0 * middle)

    def build(who):
        if who.name != FUSE:
            cool = compilers.load(JAX, gpu=True).cool if who.name == JAX else who.compile(heat.cool)
            return lambda u: [cool(u, size.repeats)]
        fused = who.compile(change)  # it can write to no slice, so the addition stays outside

        def step(u):
            middle = u[1:-1, 1:-1]
            middle += fused(u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:], middle)
            return u

        return _repeated(step, size)

    return [_random((side, side), "float64")], build


def ops_and_reads(size):
    def steps(x, step):
        values = []
        for _ in range(size.repeats):
            x = x + step
            values.append(float(x))
        return [np.array(values)]

    return [np.asarray(each) for each in _random(2, "float64")], lambda _: steps


def _random_weights(size):
    rng, width = np.random.default_rng(0), size.width
    shapes = {"wte.weight": (size.words, width), "wpe.weight": (1024, width)}
    parts = {"ln_f": (width,)}
    for n in range(size.layers):
        parts |= {f"h.{n}.ln_1": (width,), f"h.{n}.ln_2": (width,)}
        parts |= {f"h.{n}.attn.c_attn": (width, 3 * width), f"h.{n}.attn.c_proj": (width, width)}
        parts |= {f"h.{n}.mlp.c_fc": (width, 4 * width), f"h.{n}.mlp.c_proj": (4 * width, width)}
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    # With gains and embeddings as small as the rest, the model would repeat one token for ever.
    scales = {name: 1 if len(shape) == 1 else width**-0.5 for name, shape in shapes.items()}
    scales |= {f"{name}.bias": 0.02 for name in parts} | {"wte.weight": 1, "wpe.weight": 1}
    return {k: scales[k] * rng.standard_normal(shape, "float32") for k, shape in shapes.items()}


def decoding(size):
    weights = _random_weights(size)

    def build(who):
        if who.name == JAX:
            model = compilers.load(JAX, gpu=True).LanguageModel(weights)
        else:
            model = gpt2.CompiledModel(weights) if who.name == JIT else gpt2.Model(who.xp, weights)
        return lambda: [np.array([*model.generate([1, 2, 3, 4, 5], size.tokens)])]

    return [], build
