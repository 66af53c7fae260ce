"""Loads `walker.ll`, and starts the threads that help with large launches.

Helpers sleep on Python's own locks, which every platform has, and which need no GIL.
"""

from __future__ import annotations

import ctypes
import threading
from ctypes import c_int64, c_void_p
from importlib import resources

from tensorwire_server.compiler.codegen.llvm import THREADS, loader

_FIRST_THREAD, _THREAD_WORDS = 32, 16

_code = loader.Library(
    (resources.files(__package__) / "walker.ll").read_text(), "walk", "help", "product"
)
_api = ctypes.pythonapi


def _held_lock() -> int:
    lock: int = ctypes.CFUNCTYPE(c_void_p)(("PyThread_allocate_lock", _api))()
    ctypes.CFUNCTYPE(ctypes.c_int, c_void_p, ctypes.c_int)(("PyThread_acquire_lock", _api))(lock, 1)
    return lock


def _start_pool() -> int:
    words = _FIRST_THREAD + _THREAD_WORDS * THREADS
    allocate = ctypes.CFUNCTYPE(c_void_p, ctypes.c_size_t, ctypes.c_size_t)
    address: int = allocate(("PyMem_RawCalloc", _api))(words, 8)  # never freed, like the code
    pool = (c_int64 * words).from_address(address)
    functions = _api.PyThread_release_lock, _api.PyThread_acquire_lock_timed
    pool[5:9] = [THREADS, *(ctypes.cast(x, c_void_p).value or 0 for x in functions), _held_lock()]
    help_ = ctypes.CFUNCTYPE(None, c_void_p, c_int64)(_code["help"])
    for number in range(1, THREADS):
        pool[_FIRST_THREAD + _THREAD_WORDS * number + 3] = _held_lock()
        threading.Thread(target=help_, args=(address, number), name="tile", daemon=True).start()
    return address


POOL, PRODUCT = _start_pool(), _code["product"]
walk = ctypes.CFUNCTYPE(c_int64, c_void_p, c_void_p, c_int64, c_void_p)(_code["walk"])
"""Takes the addresses of a table and a frame, a place in the table, and `POOL`; frees the GIL."""
