"""Views with overlapping elements. There is no `as_strided`, which could leave its storage."""

from tensorwire._ops.main import sliding_window_view

__all__ = ["sliding_window_view"]
