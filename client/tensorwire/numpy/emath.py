"""NumPy's `emath`: functions whose results are complex where they must be."""

from tensorwire._numpy.math.any_domain import *  # noqa: F403
