"""NumPy's own `polynomial`. Coefficients stay on the host, and our arrays can be evaluated at."""

from numpy.polynomial import *
