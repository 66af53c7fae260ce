"""Linear algebra."""

from tensorwire._numpy.linear_algebra.linalg import *  # noqa: F403
from tensorwire._standard.functions import eig as eig
from tensorwire._standard.functions import eigvals as eigvals
from tensorwire._standard.functions import pinv as pinv
from tensorwire_api.errors import LinAlgError as LinAlgError
