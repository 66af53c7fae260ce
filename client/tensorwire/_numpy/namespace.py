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
from tensorwire._numpy.bitwise import *
from tensorwire._numpy.constants import *
from tensorwire._numpy.creation import *
from tensorwire._numpy.data_types import *
from tensorwire._numpy.linear_algebra import *
from tensorwire._numpy.logic import *
from tensorwire._numpy.manipulation import *
from tensorwire._numpy.math import *
from tensorwire._numpy.searching import *
from tensorwire._numpy.sets import *
from tensorwire._numpy.statistics import *

ndarray = Array
