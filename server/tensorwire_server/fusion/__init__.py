"""Runs a chain of elementwise ops as one pass over memory, as if each had run alone."""
