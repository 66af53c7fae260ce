"""Functions that call the program's own Python."""
