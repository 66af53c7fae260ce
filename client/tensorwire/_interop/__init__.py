"""How NumPy, DLPack, pickle and xarray reach our arrays."""
