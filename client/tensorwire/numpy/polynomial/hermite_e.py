"""NumPy's own `polynomial.hermite_e`, with a class that evaluates on the server."""

from numpy.polynomial.hermite_e import *  # noqa: F403

from tensorwire._numpy.polynomials.series import HermiteE as HermiteE
