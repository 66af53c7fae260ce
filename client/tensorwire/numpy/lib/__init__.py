"""NumPy's `lib`."""

from numpy.lib import NumpyVersion as NumpyVersion

from tensorwire.numpy.lib import stride_tricks as stride_tricks
