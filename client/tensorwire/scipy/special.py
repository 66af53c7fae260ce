"""Special functions."""

from tensorwire._scipy.support import lacking as _lacking
from tensorwire.special import *  # noqa: F403

# isort: split
from tensorwire._scipy.special import logsumexp as logsumexp

__getattr__ = _lacking(__name__)
