"""Special functions, as in `scipy.special`, whose array API support looks for them here."""

from tensorwire._ops.special import *  # noqa: F403
from tensorwire._ops.special import digamma

psi = digamma
