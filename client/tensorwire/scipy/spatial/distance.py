"""Distances between rows."""

from tensorwire._scipy.distance import *  # noqa: F403
from tensorwire._scipy.support import lacking as _lacking

__getattr__ = _lacking(__name__)
