"""NumPy on a GPU that is somewhere else.

Call `connect`, then use this module as an array namespace. Ops are queued and run on the server;
only reading a value waits.
"""

from tensorwire import _unpickled as _unpickled
from tensorwire import errors as errors
from tensorwire import fft as fft
from tensorwire import lib as lib
from tensorwire import linalg as linalg
from tensorwire import nn as nn
from tensorwire import random as random
from tensorwire import special as special
from tensorwire._array import Array as Array
from tensorwire._connect import connect as connect
from tensorwire._constants import *  # noqa: F403
from tensorwire._device import Device as Device
from tensorwire._downloads import ImplicitDownloadWarning as ImplicitDownloadWarning
from tensorwire._downloads import implicit_downloads as implicit_downloads
from tensorwire._einsum import *  # noqa: F403
from tensorwire._extras import *  # noqa: F403
from tensorwire._functions import asarray as asarray
from tensorwire._functions import astype as astype
from tensorwire._functions import from_dlpack as from_dlpack
from tensorwire._functions import lookup as lookup
from tensorwire._functions import publish as publish
from tensorwire._functions import synchronize as synchronize
from tensorwire._generated.main import *  # noqa: F403
from tensorwire._numpy_math import *  # noqa: F403
from tensorwire._numpy_names import *  # noqa: F403
from tensorwire._reads import read as read
from tensorwire._reads import read_async as read_async
from tensorwire._session import Session as Session
from tensorwire._standard import *  # noqa: F403
