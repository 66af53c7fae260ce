"""NumPy's own `polynomial.polynomial`, with a class that evaluates on the server."""

from numpy.polynomial.polynomial import *  # noqa: F403

from tensorwire._numpy.polynomials.series import Polynomial as Polynomial
