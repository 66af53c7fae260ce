"""Functions beyond the standard that are not one op each."""

__all__: list[str] = []
