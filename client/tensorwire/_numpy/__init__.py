"""The functions that are composed of ops, in a module for each chapter of NumPy's reference."""
