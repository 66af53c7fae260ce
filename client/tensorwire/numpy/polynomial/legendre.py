"""NumPy's own `polynomial.legendre`, with a class that evaluates on the server."""

from numpy.polynomial.legendre import *  # noqa: F403

from tensorwire._numpy.polynomials.series import Legendre as Legendre
