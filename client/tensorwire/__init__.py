"""NumPy on a GPU that is somewhere else.

Call `connect`, then use this module as an array namespace. Ops are queued and run on the server;
only reading a value waits.
"""

import typing as _typing

from tensorwire import errors as errors
from tensorwire import fft as fft
from tensorwire import lib as lib
from tensorwire import linalg as linalg
from tensorwire import nn as nn
from tensorwire import random as random
from tensorwire import special as special
from tensorwire._awaitable.functions import asarray_async as asarray_async
from tensorwire._awaitable.functions import lookup_async as lookup_async
from tensorwire._awaitable.functions import publish_async as publish_async
from tensorwire._awaitable.functions import synchronize_async as synchronize_async
from tensorwire._awaitable.functions import unpublish_async as unpublish_async
from tensorwire._awaitable.running import default_session_async as default_session_async
from tensorwire._awaitable.sessions import connect_async as connect_async
from tensorwire._core.downloads import ImplicitDownloadWarning as ImplicitDownloadWarning
from tensorwire._core.downloads import implicit_downloads as implicit_downloads
from tensorwire._core.names import lookup as lookup
from tensorwire._core.names import publish as publish
from tensorwire._core.names import unpublish as unpublish
from tensorwire._core.reads import read as read
from tensorwire._core.reads import read_async as read_async
from tensorwire._core.reads import synchronize as synchronize
from tensorwire._jit.control import cond as cond
from tensorwire._jit.control import fori_loop as fori_loop
from tensorwire._jit.control import scan as scan
from tensorwire._jit.control import while_loop as while_loop
from tensorwire._jit.function import jit as jit
from tensorwire._jit.published import lookup_function as lookup_function
from tensorwire._jit.published import publish_function as publish_function
from tensorwire._jit.published import unpublish_function as unpublish_function
from tensorwire._numpy.data_types.left_out import hooks as _hooks
from tensorwire._numpy.namespace import *  # noqa: F403
from tensorwire._profile.profile import profile as profile
from tensorwire._profile.timing import benchmark as benchmark
from tensorwire._session import stored as _stored  # noqa: F401
from tensorwire._session.connect import connect as connect
from tensorwire._session.connect import default_session as default_session
from tensorwire._session.device import Device as Device
from tensorwire._session.session import Session as Session
from tensorwire._standard.inspection import __array_api_version__ as __array_api_version__
from tensorwire._standard.inspection import __array_namespace_info__ as __array_namespace_info__
from tensorwire._standard.namespace import *  # noqa: F403
from tensorwire.errors import ConflictError as ConflictError
from tensorwire.errors import TraceError as TraceError
from tensorwire.numpy import emath as emath
from tensorwire.numpy import polynomial as polynomial
from tensorwire.numpy import typing as typing

# isort: split
# Imported for their effects: four extend `Array` and `Session`, and one keeps old pickles working.
from tensorwire._core import files as _files  # noqa: F401
from tensorwire._interop import protocols as _protocols  # noqa: F401
from tensorwire._interop import released as _released  # noqa: F401
from tensorwire._numpy.methods import whole as _ndarray_methods  # noqa: F401
from tensorwire._profile import memory as _memory  # noqa: F401

if _typing.TYPE_CHECKING:
    from tensorwire.numpy import testing as testing
else:
    __getattr__, __dir__ = _hooks(globals())
