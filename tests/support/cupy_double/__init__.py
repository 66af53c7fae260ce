"""A test double of CuPy, which computes with NumPy on the CPU. A run on it is not a GPU run.

It shows that the CUDA back end's Python is right about CuPy as CuPy's source describes it:

- A name exists only if the installed CuPy has it, and a call must fit the real signature.
- Host arrays are refused, and so are arrays of another GPU than the current one.
- CuPy's known differences from NumPy are copied, in `differences.py`.
- Our CUDA sources are built for the CPU and run, at once or from a captured graph.

It has no `get`, and `asarray` uploads only scalars, so a kernel cannot pass through the host
unnoticed. One that means to uses `asnumpy` and `asanyarray`.
"""

import sys
import types

import cupy
import cupyx
import cupyx.scipy.special
import numpy as np
import scipy.special
from cupy_backends.cuda.libs import nvrtc

from support.cupy_double import arrays, compiler, differences, runtime, scipy_modules, streams


class Mirror(types.ModuleType):
    """A module with some of the names of `real`: those `written`, and else those of `host`."""

    def __init__(self, real, host=None, **written):
        super().__init__(real.__name__)
        for name in written:
            getattr(real, name)
        vars(self).update(written, __spec__=real.__spec__, _real=real, _host=host, written=written)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        real = getattr(self._real, name)
        if name.startswith("streamCaptureMode"):  # constants, which NumPy has no counterpart of
            return real
        host = getattr(self._host, name)
        if isinstance(real, types.ModuleType):
            found = Mirror(real, host)
        elif isinstance(real, cupy.ufunc):
            found = arrays.Ufunc(real, differences.UFUNCS.get(host.__name__, host))
        elif isinstance(real, type) or not callable(real):
            found = real
        else:
            found = arrays.function(real, differences.FUNCTIONS.get(name, host))
            if name in ("matmul", "dot", "einsum", "convolve") or self._host in (np.linalg, np.fft):
                found = runtime.with_handle(found)
        setattr(self, name, found)
        return found


def modules():
    """The double's modules, by the names that they are imported as."""
    cuda = Mirror(
        cupy.cuda,
        Device=runtime.Device,
        Event=runtime.Event,
        Graph=streams.Graph,
        Module=compiler.Module,
        Stream=streams.Stream,
        alloc_pinned_memory=runtime.alloc_pinned_memory,
        get_elapsed_time=runtime.get_elapsed_time,
        runtime=Mirror(
            cupy.cuda.runtime,
            CUDARuntimeError=cupy.cuda.runtime.CUDARuntimeError,
            **runtime.CALLS,
        ),
    )
    random = Mirror(
        cupy.random, Generator=differences.Generator, Philox4x3210=differences.Philox4x3210
    )
    config = types.SimpleNamespace(get_plan_cache=lambda: differences.plans)
    assert cupy.fft.config.get_plan_cache
    top = Mirror(
        cupy,
        np,
        __version__=f"{cupy.__version__} (a test double, on the CPU)",
        ndarray=arrays.ndarray,
        ufunc=arrays.Ufunc,
        cuda=cuda,
        random=random,
        fft=Mirror(cupy.fft, np.fft, config=config),
        asnumpy=lambda a: arrays.unwrapped(a).copy(),
        asanyarray=lambda a: a if isinstance(a, arrays.ndarray) else arrays.wrapped(a.copy()),
        get_default_memory_pool=lambda: runtime.MemoryPool(),
    )
    special = Mirror(cupyx.scipy.special, scipy.special)
    cupyx_scipy = Mirror(cupyx.scipy, special=special)
    libs = sys.modules["cupy_backends.cuda.libs"]
    return {
        "cupy": top,
        "cupyx": Mirror(cupyx, seterr=runtime.seterr, scipy=cupyx_scipy),
        "cupyx.scipy": cupyx_scipy,
        "cupyx.scipy.special": special,
        **scipy_modules.modules(),
        libs.__name__: Mirror(
            libs, nvrtc=Mirror(nvrtc, NVRTCError=nvrtc.NVRTCError, **compiler.NVRTC)
        ),
    }


def install(*, peers=True):
    """Stand in for CuPy in this process, with two GPUs."""
    runtime.state.peers = peers
    sys.modules.update(modules())
    arrays.xp = sys.modules["cupy"]
