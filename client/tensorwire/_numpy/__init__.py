"""The functions that are composed of ops, in a module for each chapter of NumPy's reference.

NumPy's own function of the same name runs these too, so they have its parameters, in its order.
"""
