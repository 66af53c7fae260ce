"""Solvers and eigenvalues for sparse matrices."""

from tensorwire._scipy.sparse_solvers import *  # noqa: F403
from tensorwire._scipy.support import lacking as _lacking

__getattr__ = _lacking(__name__)
