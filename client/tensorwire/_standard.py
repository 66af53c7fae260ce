"""The array API standard's functions that are not one op each."""

__all__: list[str] = []
