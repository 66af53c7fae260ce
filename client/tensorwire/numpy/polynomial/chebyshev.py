"""NumPy's own `polynomial.chebyshev`, with a class that evaluates on the server."""

from numpy.polynomial.chebyshev import *  # noqa: F403

from tensorwire._numpy.polynomials.series import Chebyshev as Chebyshev
