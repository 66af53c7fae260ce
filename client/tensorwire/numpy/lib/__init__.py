"""NumPy's `lib`."""

from tensorwire.numpy.lib import stride_tricks as stride_tricks
