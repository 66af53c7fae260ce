"""Polynomials and window functions."""
