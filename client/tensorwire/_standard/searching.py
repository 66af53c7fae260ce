"""The standard's sorting, searching and sets, where they differ from NumPy's."""

__all__: list[str] = []
