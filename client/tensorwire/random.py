"""Random numbers, generated on the server."""

from tensorwire._random import Generator as Generator
from tensorwire._random import default_rng as default_rng
