"""NumPy's own `polynomial.laguerre`."""

from numpy.polynomial.laguerre import *
