"""NumPy's `lib.stride_tricks`."""

from tensorwire.lib.stride_tricks import *  # noqa: F403
