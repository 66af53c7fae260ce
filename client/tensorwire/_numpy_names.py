"""NumPy's own names and spellings."""

__all__: list[str] = []
