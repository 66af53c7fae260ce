"""The double's streams and graphs. A stream other than the default one serves only to capture."""

import cupy

from support.cupy_double import runtime
from support.cupy_double.runtime import state, thread

_REAL = cupy.cuda.runtime


def submit(work):
    """Run a kernel or a graph on this thread's stream, or record it if that is capturing."""
    stream = thread.stream
    if stream is None:
        work()
        return
    assert stream in state.capturing, "this work would not be ordered with the default stream's"
    assert stream.device_id == thread.device
    if stream._invalidated:
        raise _REAL.CUDARuntimeError(runtime.CAPTURE_INVALIDATED)
    stream._recorded.append(work)


class Graph:
    def __init__(self, recorded):
        self._recorded, self._device = recorded, thread.device

    def launch(self, stream=None):
        assert stream is None
        runtime.require_current(self._device)
        for work in self._recorded:
            submit(work)


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.device_id, self._non_blocking = -1 if null else thread.device, non_blocking

    def __enter__(self):
        self._before, thread.stream = thread.stream, None if self.device_id < 0 else self
        return self

    def __exit__(self, *_):
        thread.stream = self._before

    def synchronize(self):
        runtime.refuse_during({self} & state.capturing, runtime.CAPTURE_UNSUPPORTED)
        if self.device_id < 0:
            runtime.require_current(thread.device)

    def begin_capture(self, mode=None):
        if self.device_id < 0:
            raise RuntimeError("cannot capture on the default (legacy) stream")
        assert self not in state.capturing
        self._mode = _REAL.streamCaptureModeRelaxed if mode is None else mode
        self._recorded, self._invalidated = [], False
        state.capturing.add(self)

    def end_capture(self):
        state.capturing.remove(self)
        if self._invalidated:
            raise _REAL.CUDARuntimeError(runtime.CAPTURE_INVALIDATED)
        return Graph(self._recorded)


Stream.null = Stream(null=True)
