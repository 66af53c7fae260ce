"""Special functions, as in `scipy.special`, whose array API support looks for them here."""

from tensorwire._generated.special import *  # noqa: F403
from tensorwire._generated.special import digamma

psi = digamma
