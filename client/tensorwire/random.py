"""Random numbers, generated on the server."""

from tensorwire._numpy.random import Generator as Generator
from tensorwire._numpy.random import default_rng as default_rng
