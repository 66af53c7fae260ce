"""Compiles and launches our own CUDA sources.

Not through `cupy.RawKernel`, which keeps every module for ever, in memory and on disk: clients
decide which fused kernels exist, so the cache must be bounded.
"""

from __future__ import annotations

import functools
from typing import Any

import cupy
import numpy as np
from cupy_backends.cuda.libs import nvrtc

CACHED_KERNELS = 512
# No contraction, so that a step rounds alike in every kernel. Subnormals are flushed as in CuPy's
# own kernels, which ours stand in for. NVRTC 13.0 takes a generic lambda for host code unless
# device code is the default.
OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=true", "--device-as-default-execution-space")


def build(source: str, capability: int) -> bytes:
    """Machine code for a compute capability such as 90; PTX for a GPU that NVRTC does not know."""
    known = nvrtc.getSupportedArchs()
    native = capability in known or capability < min(known)
    target = f"sm_{capability}" if native else f"compute_{max(n for n in known if n < capability)}"
    program = nvrtc.createProgram(source, "tensorwire.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*OPTIONS, f"--gpu-architecture={target}"])
        return bytes(nvrtc.getCUBIN(program) if native else nvrtc.getPTX(program))
    except nvrtc.NVRTCError as error:
        error.add_note(nvrtc.getProgramLog(program))
        raise
    finally:
        nvrtc.destroyProgram(program)


@functools.cache
def _capability(number: int) -> int:
    return int(cupy.cuda.Device(number).compute_capability)


def capability() -> int:
    """The compute capability of this thread's GPU, such as 90."""
    return _capability(cupy.cuda.runtime.getDevice())


@functools.lru_cache(CACHED_KERNELS)
def _loaded(source: str, number: int) -> Any:
    module = cupy.cuda.Module()
    module.load(build(source, _capability(number)))
    return module.get_function("run")  # which keeps the module loaded


def loaded(source: str) -> Any:
    """The kernel `run` of `source` on this thread's GPU. It takes a grid, a block and arguments."""
    return _loaded(source, cupy.cuda.runtime.getDevice())


def by_value(words: np.ndarray[Any, Any]) -> Any:
    """Contiguous words as a struct argument. CuPy passes a host array of one element by value."""
    return words.view(f"V{words.nbytes}")


def launch(source: str, blocks: int, threads: int, arguments: tuple[Any, ...]) -> None:
    """Queue the kernel `run` of `source` on this thread's GPU. Nothing checks the arguments."""
    loaded(source)((blocks,), (threads,), arguments)
