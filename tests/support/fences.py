"""Runs in a server under test, and makes any stray access by generated code show.

Before each call of a compiled function, it is rehearsed twice on copies of its memory. Each copy
touches a page that cannot be read or written: at its end the first time, and at its start the
second. So a step outside kills the server. The arena and the results start with other bytes each
time, so if the two rehearsals differ, a byte that nothing wrote has reached a result.
"""

import ctypes
import functools
import importlib
import itertools
import logging
import mmap
import zlib

import numpy as np

from tensorwire_server.compiler.codegen import llvm
from tensorwire_server.compiler.codegen.frames import Frame, NodeError
from tensorwire_server.compiler.functions import CompiledFunction

_MOST_PAUSES = 500  # of a rehearsal, since a loop may never end
_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def _change(path, **values):
    module = importlib.import_module(f"tensorwire_server.compiler.{path}")
    for name, value in values.items():
        assert hasattr(module, name), name
        setattr(module, name, value)


def shrink():
    """Let arrays of a few dozen elements meet tiles, threads, stages, blocks, tails and pauses."""
    _change("nests.tile", _LARGE=16, _TILE=24, _THREADED=200, _LEAST_ROWS=2)
    _change("nests.arrange", _SHORT=3, _ROW_RUN=10)
    _change("nests.inline", _MOST_PARTS=40, _MOST_SCALAR_PARTS=12, _MOST_BOXES=9, _MOST_WRITES=3)
    _change("codegen.llvm.kernel", _BLOCK=32, _COLUMNS=32)
    _change("codegen.llvm.table", _TANK=300, _STRAIGHT=2000)
    llvm.target = lambda device, usual=llvm.target: usual(device)._replace(column_run=3)


def _fenced(size, at_end):
    """Bytes that end, or else start, at a forbidden page."""
    page, room = mmap.PAGESIZE, size + -size % mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for start in 0, page + room:
        assert _protect(whole.ctypes.data + start, page, 0) == 0
    start = page + (room - size) * at_end
    return whole[start : start + size]


def _rehearse(run, frame, inputs, at_end):
    """Checksums of the inputs and results afterwards; None if the call fails or goes on."""
    copies = {}
    for slot, array in enumerate(frame.arrays):
        copy = copies[id(array)] = _fenced(array.nbytes, at_end)
        given = 1 <= slot <= inputs
        copy[:] = np.frombuffer(array.tobytes(), np.uint8) if given else 0xA5 * at_end
    arrays = [copies[id(array)] for array in frame.arrays]
    try:
        pauses = run(Frame(frame.device, arrays, frame.origins, frame.generators))
        if next(itertools.islice(pauses, _MOST_PAUSES, None), None) is not None:
            return None
    except NodeError:
        return None
    return [zlib.crc32(x) for x in arrays[1:]]


def _rehearsed(run, inputs, frame):
    first, second = (_rehearse(run, frame, inputs, at_end) for at_end in (True, False))
    assert first == second, "an uninitialized byte has reached a result"
    yield from run(frame)


def install():
    """The log then has "ran natively" for each call that launches a generated kernel."""
    _change(
        "nests.arena", ALIGNMENT=16
    )  # so that little padding lies between a buffer and the fence
    create = CompiledFunction.__init__

    def fenced(self, function, *arguments):
        create(self, function, *arguments)
        run = functools.partial(_rehearsed, self.executable.run, len(function.inputs))
        kernels = self.executable.kernels
        self.executable.run = lambda frame: (
            (kernels and logging.warning("ran natively")) or run(frame)
        )

    CompiledFunction.__init__ = fenced
