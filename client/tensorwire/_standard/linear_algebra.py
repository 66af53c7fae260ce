"""The standard's linear algebra, where they differ from NumPy's."""

__all__: list[str] = []
