"""Keeps Python itself from stalling the server's callers: the GIL, and the cycle collector."""

from __future__ import annotations

import gc
import sys
import time

# A call passes through several threads, and each waits this long for one that is running Python.
_SWITCH_SECONDS = 0.0002
_LONG_COLLECTION_SECONDS = 0.02
_FEW_TENSORS = 50_000


class Collector:
    """A collection holds the GIL while it walks every object, and a million tensors take seconds.

    So what survives a long one is frozen, which keeps it out of the next. Tensors are freed by
    their counts, frozen or not. A frozen cycle waits until the server is idle and nearly empty.
    """

    def __init__(self) -> None:
        """Call this when the server has been put together."""
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.freeze()  # all that was imported
        gc.set_threshold(10_000)  # caches fill with thousands of specs and keys, none in a cycle
        self._began, self._frozen = 0.0, False
        gc.callbacks.append(self._watch)

    def on_idle(self, tensors: int) -> None:
        """Collect what has been frozen, if that will be quick."""
        if self._frozen and tensors < _FEW_TENSORS:
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            self._frozen = False

    def _watch(self, phase: str, _: object) -> None:
        if phase == "start":
            self._began = time.thread_time()
        elif time.thread_time() > self._began + _LONG_COLLECTION_SECONDS:
            gc.freeze()
            self._frozen = True
