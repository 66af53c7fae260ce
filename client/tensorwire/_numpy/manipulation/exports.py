"""The top-level names of this chapter."""

# ruff: noqa: F403
from tensorwire._numpy.manipulation.rearranging import *
