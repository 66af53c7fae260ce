"""The methods of NumPy's ndarray. Most are the function of the same name."""
