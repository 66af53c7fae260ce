"""NumPy's own `polynomial.hermite`, with a class that evaluates on the server."""

from numpy.polynomial.hermite import *  # noqa: F403

from tensorwire._numpy.polynomials.series import Hermite as Hermite
