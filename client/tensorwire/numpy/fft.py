"""NumPy's `fft`."""

from tensorwire.fft import *  # noqa: F403
