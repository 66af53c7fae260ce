"""Functions of a namespace and some arrays, which between them have every kind of loop nest."""

import numpy as np

CASES = {}


def case(*layouts):
    """Registers a function, with the shape and the dtype of each argument."""

    def draw(rng, shape, dtype):
        parts = rng.uniform(0.5, 1.5, (2, *shape))
        values = {"c": parts[0] + 1j * parts[1], "f": parts[0]}.get(np.dtype(dtype).kind)
        return np.array(rng.integers(-9, 9, shape) if values is None else values).astype(dtype)

    def register(function):
        CASES[function.__name__] = function, lambda rng: [draw(rng, *each) for each in layouts]
        return function

    return register


@case(((19, 23), "float32"))
def heat(xp, u):
    for _ in range(3):
        middle = u[1:-1, 1:-1]
        middle += 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * middle)
    return []


@case(((3, 700), "float32"))
def softmax(xp, x):
    weights = xp.exp(x - x.max(-1, keepdims=True))
    return [weights / weights.sum(-1, keepdims=True)]


@case(((200,), "float32"), ((200, 768), "float32"), ((768,), "float32"))
def products_with_vectors(xp, x, w, y):
    return [x @ w, w @ y, x[:7] @ w[:7, :9], y @ y]


@case(((6, 7, 8, 9), "float64"))
def several_axes(xp, x):
    odd = x[::2, ::-1, 1:, ::2]
    return [x.sum((0, 2)), odd.sum((1, 3)), odd.max(), odd.prod(1), x.T[1:] * 2, x.std(3)]


@case(((5000, 3), "int8"), ((40_001,), "float32"))
def stages_and_extremes(xp, x, y):
    return [x.sum(0), x.min(0), (x > 7).any(0), (x > -9).all(), y.argmax(), y.mean()]


@case(((33, 70), "complex64"))
def complex_pairs(xp, z):
    z *= z.conj() + 1j
    return [z.sum(0), z.sum(1), abs(z)]


@case(((12, 256), "float32"), ((40,), "int32"), ((), "int64"))
def gathers_and_anchors(xp, x, i, k):
    x[k] = x[k + 1] * 2
    return [x[i] + 1, x[i, i * 9], x[i].sum(0), x[:, k].sum()]


@case(((9, 11), "int64"))
def index_arithmetic(xp, x):
    return [xp.roll(x, 2, 1) + xp.arange(11), xp.tril(x), xp.arange(4096) * 2**40]


@case(((4, 1024), "float16"))
def half_steps(xp, x):
    return [(x + 1000 - 1000) * 0.1, (x * 3).astype("float64"), x.mean(1)]


@case(((3, 3, 3, 130), "float32"))
def many_operands(xp, x):
    """More words than a kernel's parameters hold."""
    parts = [x[::2, ::2, ::2, n : n + 2] for n in range(90)]
    return [sum(parts[1:], parts[0])]


def every_op(xp, x, y):
    """The elementwise ops that have one right answer, for operands of one dtype."""
    names = "add multiply maximum minimum equal not_equal less greater_equal logical_xor"
    names += {"b": " bitwise_and", "f": " subtract divide copysign floor_divide remainder"}.get(
        x.dtype.kind, " subtract floor_divide remainder bitwise_xor left_shift right_shift"
    )
    found = [getattr(xp, name)(x, y) for name in names.split()]
    found += [abs(x), xp.where(x > y, x, y), xp.isnan(x), xp.isinf(x)]
    found += [x.astype(dtype) for dtype in ("bool", "float16", "float32")]
    return found + ([] if x.dtype.kind == "b" else [-x, xp.sign(x), xp.round(x), x + 3])
