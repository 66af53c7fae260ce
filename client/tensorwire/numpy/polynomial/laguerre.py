"""NumPy's own `polynomial.laguerre`, with a class that evaluates on the server."""

from numpy.polynomial.laguerre import *  # noqa: F403

from tensorwire._numpy.polynomials.series import Laguerre as Laguerre
