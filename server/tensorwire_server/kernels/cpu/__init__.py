"""Kernels that take the place of the common ones on a CPU."""
