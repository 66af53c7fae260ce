"""Sorting, searching, sets, logic and bits."""
