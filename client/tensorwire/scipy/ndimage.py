"""Filters, morphology, measurements and transforms of images."""

from tensorwire._scipy.binary import *  # noqa: F403
from tensorwire._scipy.interpolation import *  # noqa: F403
from tensorwire._scipy.linear_filters import *  # noqa: F403
from tensorwire._scipy.measurements import *  # noqa: F403
from tensorwire._scipy.order_filters import *  # noqa: F403
from tensorwire._scipy.support import lacking as _lacking

__getattr__ = _lacking(__name__)
