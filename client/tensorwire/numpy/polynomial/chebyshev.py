"""NumPy's own `polynomial.chebyshev`."""

from numpy.polynomial.chebyshev import *
