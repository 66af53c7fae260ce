"""Kernels that call SciPy on a CPU and `cupyx.scipy` on a GPU.

Neither library expects hostile arguments, so indices and coordinates are checked here first. Where
a routine of SciPy's keeps the GIL, it is called on small parts, or the kernel takes another way.
"""
