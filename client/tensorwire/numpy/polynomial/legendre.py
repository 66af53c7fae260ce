"""NumPy's own `polynomial.legendre`."""

from numpy.polynomial.legendre import *
