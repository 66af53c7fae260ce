"""The standard's data types, where they differ from NumPy's."""

__all__: list[str] = []
