"""NumPy's functions, composed of ops, in a folder for each chapter of NumPy's reference.

Each has NumPy's parameters and answers. NumPy's own function of that name runs it too, and so does
the array's method. A module's `__all__` leaves out what `_standard` has in another form.
"""
