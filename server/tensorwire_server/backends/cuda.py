"""The CuPy back end. Only it and its `cuda_*` neighbours import CuPy.

All work on a GPU goes to its default stream, so kernels run in the order of their launch, whichever
thread launched them. CuPy's current device and error state belong to a thread, so every entry
point sets them.
"""

from __future__ import annotations

import re
import threading
from functools import partial
from typing import Any

import cupy
import cupyx
import numpy as np

from tensorwire_api.errors import DeviceLostError, Error, FrameworkError, InvalidValueError
from tensorwire_api.limits import MIB
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.wire.chunks import blocks
from tensorwire_server.backends import cuda_compiler, cuda_libraries
from tensorwire_server.backends.base import Compute, Device, NDArray, Pool
from tensorwire_server.backends.cuda_graphs import Graphs
from tensorwire_server.backends.cuda_transfers import Downloads, Uploads

runtime = cupy.cuda.runtime
_thread = threading.local()

# By class name, since importing a library's class would load the library. In lower case, since CuPy
# and nvmath spell them differently.
_LIBRARIES = {
    "cudaruntimeerror": "CUDA",
    "cudadrivererror": "CUDA",
    "cublaserror": "cuBLAS",
    "cusolvererror": "cuSOLVER",
    "cusolverdnerror": "cuSOLVER",
    "cuffterror": "cuFFT",
    "curanderror": "cuRAND",
    "nvrtcerror": "NVRTC",
    "compileexception": "NVRTC",
}
# What the libraries say when they find no memory outside the pool, as for a new handle.
_STARVED = re.compile("ALLOC_FAILED|NOT_INITIALIZED|INTERNAL_ERROR|MemoryAllocation|OUT_OF_MEMORY")
_LEAST_HEADROOM, _MOST_HEADROOM = 1024 * MIB, 2048 * MIB
_NVRTC_ERROR_COMPILATION = 6
# After one of these, every CUDA call of the process fails.
_STICKY = {214, 226, 700, 702, 710, *range(714, 720), 721, 810, 911, 999}
_OLD_DRIVER, _NO_DEVICE = 35, 100
_FIXES = {
    _OLD_DRIVER: "update the NVIDIA driver, or install the cuda12 extra in place of cuda13",
    _NO_DEVICE: "check CUDA_VISIBLE_DEVICES, or in a container pass --gpus all",
}
_PACKED_BYTES = 64 * MIB
_TRIAL = 'extern "C" __global__ void run() {}'


def why_unusable() -> str | None:
    """Why CuPy can reach no GPU, or None if it can."""
    if runtime.driverGetVersion() == 0:
        return "no NVIDIA driver is loaded; install one, or in a container pass --gpus all"
    try:
        return None if count() else f"the driver lists no device; {_FIXES[_NO_DEVICE]}"
    except runtime.CUDARuntimeError as error:
        return f"{error}; {_FIXES.get(error.status, 'see whether nvidia-smi works')}"


def versions() -> dict[str, str]:
    """Of CuPy, of the CUDA that it was built for, and of the newest CUDA that the driver runs."""

    def dotted(number: int) -> str:
        return f"{number // 1000}.{number % 1000 // 10}"

    driver = runtime.driverGetVersion()
    return {
        "driver": f"for CUDA {dotted(driver)}" if driver else "none",
        "CUDA": dotted(runtime.runtimeGetVersion()) if driver else "unknown without a driver",
        "CuPy": cupy.__version__,
    }


def count() -> int:
    """How many GPUs this process can see."""
    return int(runtime.getDeviceCount())


def explain(exception: Exception) -> Error | None:
    """The typed error for a failure of CUDA or of one of its libraries."""
    library = _LIBRARIES.get(type(exception).__name__.lower())
    if library is None:
        return None
    status = getattr(exception, "status", getattr(exception, "result", _NVRTC_ERROR_COMPILATION))
    named = re.match(r"cudaError\w+|[A-Z]+_[A-Z0-9_]+", str(exception))
    kind = DeviceLostError if library == "CUDA" and status in _STICKY else FrameworkError
    return kind(
        "{library} failed with status {status} ({status_name})",
        library=library,
        status=status,
        status_name=named[0] if named else type(exception).__name__,
    )


class CudaDevice(Device):
    """One GPU."""

    kind = "cuda"
    xp = cupy
    work_limit = 2**42

    def __init__(self, number: int) -> None:
        self.number = number
        try:
            self._properties = runtime.getDeviceProperties(number)
            with cupy.cuda.Device(number):
                # CUDA's libraries load at first use. Better to fail now than in a user's call.
                cuda_compiler.launch(_TRIAL, 1, 1, ())
                float((cupy.ones((2, 2)) @ cupy.ones((2, 2))).sum())
                self._uploads, self._downloads = Uploads(), Downloads()
                self.graphs = Graphs(f"{self.kind}:{number}")
        except Exception as error:
            raise InvalidValueError(
                "cannot run a kernel on cuda:{number}: {cause}; if a CUDA library is missing, "
                "pip install 'cupy-cuda12x[ctk]' or 'cupy-cuda13x[ctk]'",
                number=number,
                cause=" ".join(str(error).split()),
            ) from error
        super().__init__(number, Pool(self._properties["totalGlobalMem"]))
        self.multiprocessors: int = self._properties["multiProcessorCount"]
        self._blocks = cupy.get_default_memory_pool()  # which acts on the current GPU
        # The context, kernels' code and the libraries' handles all lie outside the pool.
        total = self.pool.capacity
        self.restrict(total - min(max(total // 16, _LEAST_HEADROOM), _MOST_HEADROOM, total // 2))

    def restrict(self, limit: int) -> None:
        super().restrict(limit)
        # At its limit the pool gives up its cached blocks, and only then refuses.
        self.bind(self._blocks.set_limit)(size=self.limit)

    def bind(self, compute: Compute) -> Compute:
        def on_device(*operands: Any, **named: Any) -> Any:
            if not vars(_thread):  # once, since it takes half as long as a launch
                _thread.before = cupyx.seterr(linalg="raise")
            with cupy.cuda.Device(self.number):
                return compute(*operands, **named)

        return on_device

    def with_libraries(self, compute: Compute) -> Compute:
        def twice_if_starved(*operands: Any) -> Any:
            try:
                return compute(*operands)
            except Exception as exception:
                if not (explain(exception) and _STARVED.search(str(exception))):
                    raise
            self._blocks.free_all_blocks()
            return compute(*operands)

        return partial(cuda_libraries.call, self.bind(twice_if_starved))

    def empty(self, spec: Tensor) -> NDArray:
        return self.bind(cupy.empty)(spec.shape, spec.dtype)

    def view(self, buffer: NDArray, spec: Tensor, offset: int) -> NDArray:
        if not spec.size:
            return self.empty(spec)
        return cupy.ndarray(spec.shape, spec.dtype, buffer.data + offset, spec.strides)

    def store(self, buffer: NDArray, offset: int, data: memoryview) -> None:
        self.bind(self._uploads.store)(buffer.data + offset, data)

    def fetch(self, array: NDArray) -> np.ndarray[Any, Any]:
        host: np.ndarray[Any, Any] = self.bind(self._downloads.fetch)(array)
        return host

    def reaches(self, other: Device) -> bool:
        if other is self or not isinstance(other, CudaDevice):
            return True
        return bool(runtime.deviceCanAccessPeer(self.number, other.number))

    def pull(self, buffer: NDArray, source: Device, array: NDArray) -> bool:
        peer = source is not self and source.kind == self.kind and self.reaches(source)
        if not peer:
            return super().pull(buffer, source, array)
        done = 0
        for block in blocks(array.shape, array.itemsize, _PACKED_BYTES):
            packed = source.bind(cupy.ascontiguousarray)(array[block])
            # The copy is not on the source's stream: it must follow the source's last write, and
            # precede its next.
            source.synchronize()
            self.bind((buffer.data + done).copy_from_device)(packed.data, packed.nbytes)
            self.synchronize()
            done += packed.nbytes
        return True

    def synchronize(self) -> None:
        # Waiting for the whole device would fail while another thread captures a graph.
        self.bind(cupy.cuda.Stream.null.synchronize)()

    def stamp(self) -> Any:
        with cupy.cuda.Device(self.number):
            (event := cupy.cuda.Event()).record(cupy.cuda.Stream.null)
        return event

    def seconds_between(self, first: Any, second: Any) -> float:
        second.synchronize()
        return float(cupy.cuda.get_elapsed_time(first, second)) / 1000

    def trim(self) -> None:
        self.bind(self._blocks.free_all_blocks)()

    def explain(self, exception: Exception) -> Error | None:
        return explain(exception)

    def facts(self) -> dict[str, Any]:
        found = self._properties
        return {
            "memory_cached": self.bind(self._blocks.free_bytes)(),
            "model": found["name"].decode(),
            "compute_capability": f"{found['major']}.{found['minor']}",
            "multiprocessors": self.multiprocessors,
            "core_clock_khz": found["clockRate"],
            "memory_clock_khz": found["memoryClockRate"],
            "ecc": bool(found["ECCEnabled"]),
            "board_group": found["multiGpuBoardGroupID"] if found["isMultiGpuBoard"] else None,
        }
