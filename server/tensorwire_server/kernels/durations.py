"""How long a CPU kernel will take, where a count of its element steps says too little.

A broadcast or a sliding window can have far more elements than any memory holds, and a step takes
from a fraction of a nanosecond to hundreds, by op, dtype and layout. So before such an op starts,
or any with very many steps, a small corner of it is timed. Processor time is used, which a busy
machine does not stretch.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tensorwire_api.limits import Limit
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.forms import Form
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Device
from tensorwire_server.kernels import registry

log = logging.getLogger(__name__)

SECONDS = Limit("estimated seconds of one op on a CPU", 200)
LEAST_WORK = 2**28
"""Fewer steps than this stay within the limit at the slowest rate."""
LEAST_PLAIN_WORK = 2**32
"""The same for operands that are all in memory, where the slowest ops have too few elements."""
_SAMPLE_WORK = 2**20
_LARGEST_TARGET = 2**22  # elements of the copy that a sample of a write gets


def require_brief(form: Form, device: Device, values: Sequence[Any], work: int) -> None:
    """Refuse a call that would take too long. `values` has an array or a number for each slot."""
    arrays = [each for each in values if isinstance(each, np.ndarray)]
    expanded = any(each.nbytes > np.ptp(byte_bounds(each)) for each in arrays)
    # LAPACK is far slower a step on a small matrix, and its declared work is close to the truth.
    if not expanded and (work < LEAST_PLAIN_WORK or form.call.op.name.startswith("linalg.")):
        return
    try:
        seconds = work * _seconds_a_step(form, device, values)
    except Exception:  # a setting or an index may fit only the whole operands
        log.debug("%s could not be timed", form, exc_info=True)
        return
    SECONDS.check(round(seconds), "work in parts")


def _seconds_a_step(form: Form, device: Device, values: Sequence[Any]) -> float:
    call, parts = _corner(form, device, values)
    if call.write is not None and (slot := call.write.target.slot) is not None:
        if parts[slot].size > _LARGEST_TARGET:
            return 0
        parts[slot] = parts[slot].copy()
    compute, times = registry.bind(call, device).compute, []
    for _ in range(2):  # the first run may import a library
        began = time.thread_time()
        compute(*parts)
        times.append(time.thread_time() - began)
    return min(times) / call.work


def _corner(form: Form, device: Device, values: Sequence[Any]) -> tuple[Call, list[Any]]:
    """Halve the longest axes until the work is small. Equal lengths stay equal, so shapes fit."""
    parts = list(values)
    slots = [slot for slot, each in enumerate(values) if isinstance(each, np.ndarray)]
    while True:
        specs = [Tensor(parts[n].shape, parts[n].dtype, parts[n].strides) for n in slots]
        for spec in specs:
            spec.device = device
        if (call := form.infer(specs)).work <= _SAMPLE_WORK:
            return call, parts
        if (longest := max(length for spec in specs for length in spec.shape)) < 2:
            raise ValueError("the work does not come from the operands' sizes")
        for n in slots:
            cut = (slice(longest // 2 if length == longest else None) for length in parts[n].shape)
            parts[n] = parts[n][*cut, ...]
