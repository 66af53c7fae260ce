"""Views with strides of the caller's choice."""

from tensorwire._numpy.memory.stride_tricks import as_strided, sliding_window_view

__all__ = ["as_strided", "sliding_window_view"]
