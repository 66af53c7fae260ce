"""NumPy's own inner loops, for the ops that have no instructions of ours.

Native code calls them on a block of values at a time, without the GIL, and gets NumPy's bits. The
interface is documented with `numpy.ufunc._get_strided_loop`. NumPy names the capsule after its
layout, so if that changes no loop is found, and those ops become library calls.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any, NamedTuple

import numpy as np

from tensorwire_api.dtypes import DType
from tensorwire_api.ops import OPS

PREFIX = "numpy."
"""Before an op's name, this asks for NumPy's loop even if we have instructions for it."""

_LAYOUT = b"numpy_1.24_ufunc_call_info"
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _CallInfo(ctypes.Structure):
    _fields_ = (
        ("loop", ctypes.c_size_t),
        ("context", ctypes.c_size_t),
        ("data", ctypes.c_size_t),
        ("needs_python", ctypes.c_bool),
    )


class UfuncLoop(NamedTuple):
    """The addresses for `loop(context, pointers, &count, strides, data)`."""

    loop: int
    context: int
    data: int
    capsule: Any
    """Keeps them valid."""


@functools.cache
def find(name: str, takes: tuple[DType, ...]) -> UfuncLoop | None:
    """The loop of an op that is exactly one of NumPy's ufuncs, for operands that need no cast."""
    name = name.removeprefix(PREFIX)
    if "." in name or name not in OPS:
        return None
    ufunc: Any = getattr(OPS[name], "like", None) or getattr(np, name, None)
    try:
        found, capsule = ufunc._resolve_dtypes_and_context((*takes, None))
        ufunc._get_strided_loop(capsule)
        info = _CallInfo.from_address(_contents(capsule, _LAYOUT))
    except (AttributeError, TypeError, ValueError):
        return None
    usable = found[:-1] == takes and not info.needs_python
    return UfuncLoop(info.loop, info.context, info.data, capsule) if usable else None
