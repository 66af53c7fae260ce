"""NumPy on a GPU that is somewhere else.

Call `connect`, then use this module as an array namespace. Ops are queued and run on the server;
only reading a value waits.
"""

from tensorwire import errors as errors
from tensorwire import fft as fft
from tensorwire import lib as lib
from tensorwire import linalg as linalg
from tensorwire import nn as nn
from tensorwire import random as random
from tensorwire import special as special
from tensorwire._core.array import Array as Array
from tensorwire._core.conversion import asarray as asarray
from tensorwire._core.conversion import astype as astype
from tensorwire._core.conversion import from_dlpack as from_dlpack
from tensorwire._core.conversion import lookup as lookup
from tensorwire._core.conversion import publish as publish
from tensorwire._core.conversion import synchronize as synchronize
from tensorwire._core.downloads import ImplicitDownloadWarning as ImplicitDownloadWarning
from tensorwire._core.downloads import implicit_downloads as implicit_downloads
from tensorwire._core.reads import read as read
from tensorwire._core.reads import read_async as read_async
from tensorwire._numpy.constants import *  # noqa: F403
from tensorwire._numpy.logic import *  # noqa: F403
from tensorwire._numpy.manipulation import *  # noqa: F403
from tensorwire._numpy.products import *  # noqa: F403
from tensorwire._numpy.standard import *  # noqa: F403
from tensorwire._numpy.statistics import *  # noqa: F403
from tensorwire._ops.main import *  # noqa: F403
from tensorwire._session.connect import connect as connect
from tensorwire._session.device import Device as Device
from tensorwire._session.session import Session as Session

# isort: split
from tensorwire import _released as _released
