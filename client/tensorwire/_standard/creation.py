"""The standard's creation and manipulation functions, where they differ from NumPy's."""

__all__: list[str] = []
