"""The drop-in: `import tensorwire.numpy as np`, and the program's arrays live on the server.

Each function has NumPy's signature and gives NumPy's answer. Importing this starts no server: set
`TENSORWIRE_ADDRESS`, or call `tensorwire.connect` once.
"""

import typing as _typing

from numpy import __version__ as __version__
from numpy import bool as bool
from numpy import bool_ as bool_
from numpy import can_cast as can_cast
from numpy import complex64 as complex64
from numpy import complex128 as complex128
from numpy import finfo as finfo
from numpy import float16 as float16
from numpy import float32 as float32
from numpy import float64 as float64
from numpy import iinfo as iinfo
from numpy import int8 as int8
from numpy import int16 as int16
from numpy import int32 as int32
from numpy import int64 as int64
from numpy import intp as intp
from numpy import isdtype as isdtype
from numpy import result_type as result_type
from numpy import uint8 as uint8
from numpy import uint16 as uint16
from numpy import uint32 as uint32
from numpy import uint64 as uint64

from tensorwire._numpy.data_types.left_out import hooks as _hooks
from tensorwire._numpy.math.calculus import diff as diff
from tensorwire._numpy.math.elementary import clip as clip
from tensorwire._numpy.namespace import *  # noqa: F403
from tensorwire._numpy.searching.finding import searchsorted as searchsorted
from tensorwire._numpy.searching.sorting import argsort as argsort
from tensorwire._numpy.searching.sorting import sort as sort
from tensorwire._numpy.statistics.averages import std as std
from tensorwire._numpy.statistics.averages import var as var
from tensorwire.numpy import emath as emath
from tensorwire.numpy import fft as fft
from tensorwire.numpy import lib as lib
from tensorwire.numpy import linalg as linalg
from tensorwire.numpy import polynomial as polynomial
from tensorwire.numpy import random as random
from tensorwire.numpy import typing as typing

if _typing.TYPE_CHECKING:
    from tensorwire.numpy import testing as testing
else:
    __getattr__, __dir__ = _hooks(globals())
