"""NumPy's `random`."""

from tensorwire.random import *
