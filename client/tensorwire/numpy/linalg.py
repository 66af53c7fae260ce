"""NumPy's `linalg`."""

from tensorwire.linalg import *  # noqa: F403
