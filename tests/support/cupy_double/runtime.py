"""The double's devices and memory. A queued copy happens as late as its stream allows."""

import collections
import ctypes
import functools
import threading
import time
import types
import weakref

import cupy
import numpy as np

COUNT, MEMORY, MOST_HANDLES = 2, 2**32, 10
CAPTURE_UNSUPPORTED, CAPTURE_INVALIDATED, CAPTURE_IMPLICIT = 900, 901, 906
state = types.SimpleNamespace(
    peers=True, pinned=[], capturing=set(), handles=weakref.WeakSet(), starved=False
)
_lock = threading.RLock()
_queued = [collections.deque() for _ in range(COUNT)]


class _Thread(threading.local):
    device = 0
    handle = None
    linalg = "ignore"
    stream = None  # the default one


thread = _Thread()


def finish(device):
    with _lock:
        while _queued[device]:
            _queued[device].popleft()()


def require_current(device):
    if device != thread.device:
        raise ValueError(f"the array is on GPU {device}, and the current one is {thread.device}")
    if state.capturing and thread.stream is None:  # the default stream waits for blocking ones
        refuse_during([x for x in [*state.capturing] if not x._non_blocking], CAPTURE_IMPLICIT)
    finish(device)


def refuse_during(captures, status):
    """Fail if one of these streams is capturing on the current GPU, and spoil its capture."""
    if spoiled := [each for each in captures if each.device_id == thread.device]:
        for each in spoiled:
            each._invalidated = True
        raise cupy.cuda.runtime.CUDARuntimeError(status)


def seterr(*, linalg=None):
    thread.linalg = linalg


class Device:
    compute_capability = "90"

    def __init__(self, device=None):
        self.id = thread.device if device is None else device

    def __enter__(self):
        self._before, thread.device = thread.device, self.id

    def __exit__(self, *_):
        thread.device = self._before

    def synchronize(self):
        with self:
            refuse_during([*state.capturing], CAPTURE_UNSUPPORTED)
        finish(self.id)


class Event:
    def __init__(self, block=False, disable_timing=False, interprocess=False):
        self._device, self._recorded = thread.device, False

    def record(self, stream=None):
        assert self._device == thread.device
        self._recorded = time.perf_counter()

    def synchronize(self):
        if self._recorded:
            finish(self._device)


def get_elapsed_time(start_event, end_event):
    """In milliseconds. The double's kernels run as they are launched."""
    assert start_event._device == end_event._device
    return 1000 * (end_event._recorded - start_event._recorded)


class _Blocks:
    """One GPU's pool, which reuses a freed block only for the same size."""

    def __init__(self):
        self.limit, self.live, self.cached = MEMORY, 0, collections.Counter()

    def free_bytes(self):
        return sum(size * count for size, count in list(self.cached.items()))

    def take(self, size):
        # Only the relaxed mode allows cudaMalloc. The global one forbids it to every thread.
        modes = cupy.cuda.runtime
        strict = [
            each
            for each in [*state.capturing]
            if each._mode == modes.streamCaptureModeGlobal
            or (each._mode == modes.streamCaptureModeThreadLocal and each is thread.stream)
        ]
        refuse_during(strict, CAPTURE_UNSUPPORTED)
        with _lock:
            if self.cached[size]:
                self.cached[size] -= 1
            elif self.live + size > self.limit:
                self.cached.clear()
                raise cupy.cuda.memory.OutOfMemoryError(size, self.live, self.limit)
            elif self.live + size + self.free_bytes() > self.limit:
                self.cached.clear()
            self.live += size

    def give(self, size):
        with _lock:
            self.live -= size
            self.cached[size] += 1


_pools = [_Blocks() for _ in range(COUNT)]
_homes = {}


def home(host):
    """The GPU that holds a host array's memory. New memory goes to the current one's pool."""
    while getattr(host, "base", None) is not None:
        host = host.base
    if id(host) not in _homes:
        key, pool, size = id(host), _pools[thread.device], -(-host.nbytes // 512) * 512
        pool.take(size)
        _homes[key] = thread.device
        weakref.finalize(host, lambda: (_homes.pop(key), pool.give(size)))
    return _homes[id(host)], host


class MemoryPool:
    def set_limit(self, size=None, fraction=None):
        _pools[thread.device].limit = size

    def free_bytes(self):
        return _pools[thread.device].free_bytes()

    def free_all_blocks(self, stream=None):
        _pools[thread.device].cached.clear()


def alloc_pinned_memory(size):
    state.pinned.append(np.zeros(size, "u1"))
    return state.pinned[-1].data


def _require_inside(address, size, *arrays):
    bounds = map(np.lib.array_utils.byte_bounds, arrays)
    assert any(low <= address and address + size <= high for low, high in bounds)


class MemoryPointer:
    def __init__(self, owner, ptr):
        self.device_id, self._owner = home(owner)
        self.ptr = ptr

    def __add__(self, offset):
        return MemoryPointer(self._owner, self.ptr + offset)

    def _queue(self, target, source, size):
        assert self.device_id == thread.device
        _require_inside(self.ptr, size, self._owner)
        _queued[self.device_id].append(lambda keep=self: ctypes.memmove(target, source, size))

    def copy_from_host_async(self, mem, size, stream=None):
        _require_inside(mem, size, *state.pinned)
        self._queue(self.ptr, mem, size)

    def copy_to_host_async(self, mem, size, stream=None):
        _require_inside(mem, size, *state.pinned)
        self._queue(mem, self.ptr, size)

    def copy_from_device(self, src, size):
        """Ordered on the target's stream alone."""
        assert state.peers or src.device_id == self.device_id
        data = np.frombuffer(ctypes.string_at(src.ptr, size), "u1")
        self._queue(self.ptr, data.ctypes.data, size)
        finish(self.device_id)


CALLS = {
    "driverGetVersion": lambda: 13000,
    "runtimeGetVersion": lambda: 13000,
    "getDeviceCount": lambda: COUNT,
    "getDevice": lambda: thread.device,
    "deviceCanAccessPeer": lambda device, peerDevice: state.peers,  # noqa: N803
    "getDeviceProperties": lambda device: {
        "name": b"test double, not a GPU",
        "totalGlobalMem": MEMORY,
        "major": 9,
        "minor": 0,
        "multiProcessorCount": 2,
        "clockRate": 1000,
        "memoryClockRate": 2000,
        "ECCEnabled": 1,
        "isMultiGpuBoard": 1,
        "multiGpuBoardGroupID": 0,
    },
}


class CUBLASError(RuntimeError):
    """CuPy's own can be imported only where cuBLAS is installed."""

    status = 1


def with_handle(routine):
    """A library's routine, for which CuPy makes a handle in each thread, outside the pool."""

    @functools.wraps(routine)
    def called(*arguments, **settings):
        if thread.handle is None:
            if state.starved and _pools[thread.device].free_bytes():
                raise CUBLASError("CUBLAS_STATUS_NOT_INITIALIZED")
            thread.handle = Event()
            state.handles.add(thread.handle)
            assert len(state.handles) <= MOST_HANDLES, "too many threads have called a library"
        return routine(*arguments, **settings)

    return called
