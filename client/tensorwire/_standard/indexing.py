"""The standard's indexing functions, where they differ from NumPy's."""

__all__: list[str] = []
