"""Spatial algorithms."""

from tensorwire._scipy.support import lacking as _lacking
from tensorwire.scipy.spatial import distance as distance

__getattr__ = _lacking(__name__)
