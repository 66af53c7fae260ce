"""The array programs that several benchmarks time, some of them the examples' own."""

import sys

from processes import HERE

sys.path.append(str(HERE.parent / "examples"))

import gpt2
import heat
from gpt2 import gelu

__all__ = ["SOFTENING", "TOLERANCE", "bodies", "gelu", "gpt2", "gravity", "heat", "softmax"]

SOFTENING = 0.01  # added to squared distances, so that a body's pull on itself is 0 and not NaN
TOLERANCE = 1e-8  # of conjugate gradients


def softmax(xp, x):
    x = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return x / xp.sum(x, axis=-1, keepdims=True)


def bodies(rng, count=2000):
    """Places and masses."""
    return [rng.standard_normal((count, 3)), rng.random(count) / count]


def gravity(xp, places, masses):
    """Each body's acceleration, from all pairs at once."""
    apart = places[None, :, :] - places[:, None, :]
    weights = masses * (xp.sum(apart * apart, axis=-1) + SOFTENING) ** -1.5
    return xp.sum(apart * weights[:, :, None], axis=1)
