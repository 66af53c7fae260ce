"""SciPy on the server, with SciPy's names and signatures. The client does not need SciPy."""

from tensorwire._scipy.support import lacking as _lacking
from tensorwire.scipy import fft as fft
from tensorwire.scipy import linalg as linalg
from tensorwire.scipy import ndimage as ndimage
from tensorwire.scipy import signal as signal
from tensorwire.scipy import sparse as sparse
from tensorwire.scipy import spatial as spatial
from tensorwire.scipy import special as special

__getattr__ = _lacking(__name__)
