"""NumPy's `random`."""

from tensorwire.random import *  # noqa: F403
