"""In place of NVRTC and the driver: g++ builds a source behind `shim.h`, and ctypes runs it."""

import ctypes
import functools
import hashlib
import os
import subprocess
import tempfile
import types
import weakref
from pathlib import Path

import numpy as np

from support.cupy_double import arrays, runtime, streams

HERE = Path(__file__).resolve().parent
CACHE = HERE / "__pycache__" / "kernels"
COMMAND = "g++ -x c++ - -std=c++17 -w -pipe -shared -fPIC -fno-gnu-unique -ffp-contract=off"
# A misaligned access is fatal, as on a GPU.
COMMAND += " -fsanitize=alignment -fsanitize-undefined-trap-on-error"
LIBRARIES = "-nostdlib -lgcc"  # Python has loaded the rest, and linking them takes a third longer


def _compile(prog, options):
    assert "--fmad=false" in options
    shim = "#define SYNCHRONIZES\n" * ("__syncthreads" in prog.source)
    text = f"{shim}{(HERE / 'shim.h').read_text()}{prog.source}\nLAUNCHER"
    prog.path = CACHE / f"{hashlib.sha256(text.encode()).hexdigest()[:24]}.so"
    if not prog.path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            command = [*COMMAND.split(), *LIBRARIES.split(), "-o", f"{folder}/built"]
            subprocess.run(command, input=text, text=True, check=True)
            os.replace(f"{folder}/built", prog.path)


NVRTC = {
    "getSupportedArchs": lambda: (80, 90),
    "createProgram": lambda src, name, headers, include_names: types.SimpleNamespace(source=src),
    "compileProgram": _compile,
    "getCUBIN": lambda prog: bytes(prog.path),
    "destroyProgram": lambda prog: None,
}


def _by_value(argument):
    if isinstance(argument, arrays.ndarray):
        return np.array(arrays.unwrapped(argument).ctypes.data, np.uintp)
    if argument is None:
        return np.array(0, np.uintp)
    assert isinstance(argument, np.generic) or argument.size == 1
    return np.array(argument)


class Module:
    def load(self, cubin):
        # PyDLL keeps the GIL, since the shim's state is global.
        self._library, self._device = ctypes.PyDLL(cubin.decode()), runtime.thread.device
        self._library.launch.restype = ctypes.c_bool

    def get_function(self, name):
        assert name == "run"

        def launch(grid, block, args):
            runtime.require_current(self._device)
            assert 0 < grid[0] < 2**31
            assert 0 < block[0] <= 1024
            values = [_by_value(each) for each in args]
            assert sum(each.nbytes for each in values) <= 4096
            # A graph keeps a copy of each argument's bytes, but neither arrays nor the module.
            owners = [each._owner for each in args if isinstance(each, arrays.ndarray)]
            needed = [*map(weakref.ref, (self, *owners))]
            streams.submit(functools.partial(_run, needed, grid[0], block[0], values))

        return launch


def _run(needed, blocks, threads, values):
    module, *owners = (each() for each in needed)
    assert all(each is not None for each in (module, *owners)), "a launch uses what is freed"
    pointers = (ctypes.c_void_p * len(values))(*(each.ctypes.data for each in values))
    sizes = (ctypes.c_long * (len(values) + 1))(*(each.nbytes for each in values))
    fitted = module._library.launch(blocks, threads, pointers, sizes)
    assert fitted, "the arguments are not the kernel's parameters"
