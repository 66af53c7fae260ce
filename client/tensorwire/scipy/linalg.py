"""Solvers, factorisations and special matrices."""

from tensorwire._scipy.linalg import *  # noqa: F403
from tensorwire._scipy.matrices import *  # noqa: F403
from tensorwire._scipy.support import lacking as _lacking
from tensorwire_api.errors import LinAlgError as LinAlgError

__getattr__ = _lacking(__name__)
