"""The names that `tensorwire` and `tensorwire.numpy` have in common, as the same objects."""

# ruff: noqa: F403
from tensorwire._core.array import Array as _Array
from tensorwire._numpy.creation.basic import *
from tensorwire._numpy.creation.conversion import *
from tensorwire._numpy.creation.grids import *
from tensorwire._numpy.creation.matrices import *
from tensorwire._numpy.creation.ranges import *
from tensorwire._numpy.data_types.numpys_own import *
from tensorwire._numpy.data_types.queries import *
from tensorwire._numpy.files.files import *
from tensorwire._numpy.files.text import *
from tensorwire._numpy.functional.applying import *
from tensorwire._numpy.functional.vectorizing import *
from tensorwire._numpy.indexing.index_arrays import *
from tensorwire._numpy.indexing.putting import *
from tensorwire._numpy.indexing.taking import *
from tensorwire._numpy.linear_algebra.products import *
from tensorwire._numpy.manipulation.editing import *
from tensorwire._numpy.manipulation.joining import *
from tensorwire._numpy.manipulation.padding import *
from tensorwire._numpy.manipulation.rearranging import *
from tensorwire._numpy.manipulation.shapes import *
from tensorwire._numpy.math.calculus import *
from tensorwire._numpy.math.elementary import *
from tensorwire._numpy.math.missing import *
from tensorwire._numpy.memory.flat import *
from tensorwire._numpy.memory.iterators import *
from tensorwire._numpy.memory.sharing import *
from tensorwire._numpy.polynomials.polynomials import *
from tensorwire._numpy.polynomials.windows import *
from tensorwire._numpy.searching.bits import *
from tensorwire._numpy.searching.finding import *
from tensorwire._numpy.searching.logic import *
from tensorwire._numpy.searching.sets import *
from tensorwire._numpy.searching.sorting import *
from tensorwire._numpy.statistics.averages import *
from tensorwire._numpy.statistics.correlation import *
from tensorwire._numpy.statistics.histograms import *
from tensorwire._numpy.statistics.order import *
from tensorwire._numpy.ufuncs.reductions import *
from tensorwire._numpy.ufuncs.table import *
from tensorwire._numpy.ufuncs.ufunc import *

ndarray = _Array
