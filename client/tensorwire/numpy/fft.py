"""NumPy's `fft`."""

from tensorwire.fft import *
