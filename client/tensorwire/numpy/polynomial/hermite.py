"""NumPy's own `polynomial.hermite`."""

from numpy.polynomial.hermite import *
