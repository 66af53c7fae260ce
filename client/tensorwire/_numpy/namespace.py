"""The main namespace: the ops and every chapter's functions.

`tensorwire` exports all of it, and `_interop` finds here what a function of NumPy's runs.
"""

# ruff: noqa: F403
from tensorwire._core.array import Array as Array
from tensorwire._core.conversion import asarray as asarray
from tensorwire._core.conversion import astype as astype
from tensorwire._ops.main import *

# isort: split
# After the ops, since a chapter's function replaces an op of the same name.
from tensorwire._numpy.earlier.bitwise import *
from tensorwire._numpy.earlier.constants import *
from tensorwire._numpy.earlier.creation import *
from tensorwire._numpy.earlier.data_types import *
from tensorwire._numpy.earlier.linear_algebra import *
from tensorwire._numpy.earlier.logic import *
from tensorwire._numpy.earlier.manipulation import *
from tensorwire._numpy.earlier.math import *
from tensorwire._numpy.earlier.searching import *
from tensorwire._numpy.earlier.sets import *
from tensorwire._numpy.earlier.statistics import *

# isort: split
from tensorwire._numpy.creation.exports import *
from tensorwire._numpy.data_types.exports import *
from tensorwire._numpy.files.exports import *
from tensorwire._numpy.functional.exports import *
from tensorwire._numpy.indexing.exports import *
from tensorwire._numpy.linear_algebra.exports import *
from tensorwire._numpy.manipulation.exports import *
from tensorwire._numpy.math.exports import *
from tensorwire._numpy.memory.exports import *
from tensorwire._numpy.polynomials.exports import *
from tensorwire._numpy.searching.exports import *
from tensorwire._numpy.statistics.exports import *
from tensorwire._numpy.ufuncs.exports import *

ndarray = Array
