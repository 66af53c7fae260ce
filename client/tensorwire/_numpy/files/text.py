"""Arrays as text, just as NumPy shows its own. Unlike `print`, these download every element."""

import numpy as np

from tensorwire._numpy.host import on_host

__all__ = ["array2string", "array_repr", "array_str"]

array2string = on_host(np.array2string, __name__, "An array's values as text, in a chosen format.")
array_repr = on_host(np.array_repr, __name__, "What `repr` gives for NumPy's array of its values.")
array_str = on_host(np.array_str, __name__, "What `str` gives for NumPy's array of its values.")
