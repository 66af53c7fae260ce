"""NumPy's own `polynomial.hermite_e`."""

from numpy.polynomial.hermite_e import *
