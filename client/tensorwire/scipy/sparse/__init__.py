"""Sparse arrays and matrices of two axes."""

from tensorwire._scipy.sparse_arrays import *  # noqa: F403
from tensorwire._scipy.sparse_building import *  # noqa: F403
from tensorwire._scipy.support import lacking as _lacking
from tensorwire.scipy.sparse import linalg as linalg

__getattr__ = _lacking(__name__)
