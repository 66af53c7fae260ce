"""The standard's elementwise functions and reductions, where they differ from NumPy's."""

__all__: list[str] = []
