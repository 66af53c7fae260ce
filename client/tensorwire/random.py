"""Random numbers: `default_rng` makes them on the server, and the older functions with NumPy."""

from numpy.random import MT19937 as MT19937
from numpy.random import PCG64 as PCG64
from numpy.random import PCG64DXSM as PCG64DXSM
from numpy.random import SFC64 as SFC64
from numpy.random import BitGenerator as BitGenerator
from numpy.random import Philox as Philox
from numpy.random import SeedSequence as SeedSequence

from tensorwire._numpy.random.generator import Generator as Generator
from tensorwire._numpy.random.generator import default_rng as default_rng
from tensorwire._numpy.random.legacy import *  # noqa: F403
