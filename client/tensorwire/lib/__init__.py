"""What libraries look for under `numpy.lib`."""

from tensorwire.lib import stride_tricks as stride_tricks
