"""The standard's statistics, where they differ from NumPy's."""

__all__: list[str] = []
