"""NumPy's `linalg`. Its `LinAlgError` is NumPy's own class, from which ours derive."""

from numpy.linalg import LinAlgError as LinAlgError

from tensorwire._numpy.linear_algebra.linalg import *  # noqa: F403
from tensorwire._numpy.linear_algebra.linalg import eig as eig
from tensorwire._numpy.linear_algebra.linalg import eigvals as eigvals
from tensorwire._numpy.linear_algebra.linalg import pinv as pinv
