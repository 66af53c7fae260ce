"""The drop-in: `import tensorwire.numpy as np`, and the program's arrays live on the server.

Each function has NumPy's signature and gives NumPy's answer. Importing this starts no server: set
`TENSORWIRE_ADDRESS`, or call `tensorwire.connect` once.
"""

from tensorwire._numpy.namespace import *  # noqa: F403
from tensorwire.numpy import fft as fft
from tensorwire.numpy import lib as lib
from tensorwire.numpy import linalg as linalg
from tensorwire.numpy import random as random
