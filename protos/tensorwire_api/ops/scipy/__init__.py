"""The ops from which the SDK composes `tensorwire.scipy`.

Each is the core of several of SciPy's functions, with plain arguments: one mode, real values, an
origin for every axis. Its costs cover SciPy on a CPU and CuPy on a GPU.
"""
