"""Data types, constants, and the other names that hold no array."""
