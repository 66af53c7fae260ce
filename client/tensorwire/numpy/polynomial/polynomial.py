"""NumPy's own `polynomial.polynomial`."""

from numpy.polynomial.polynomial import *
