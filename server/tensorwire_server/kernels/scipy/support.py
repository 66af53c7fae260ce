"""What the kernels of several of SciPy's modules share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire_api.limits import Limit
from tensorwire_server import interrupts
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.backends.cpu import CpuDevice

ITERATIONS = Limit("iterations of one op", 2**20)
ITERATED_WORK = Limit("element steps of all the iterations of one op on a CPU", 2**40)
CPU_WORK = Limit("element steps of one op", CpuDevice.work_limit)


class Iterations:
    """Bounds a loop whose length depends on the values, and ends it if it becomes unwanted."""

    def __init__(self, xp: Namespace, advice: str = "") -> None:
        self._on_cpu, self._advice, self._count, self._work = xp is np, advice, 0, 0

    def count(self, work: int) -> None:
        """Call this before each iteration."""
        self._count += 1
        self._work += work * self._on_cpu
        ITERATIONS.check(self._count, self._advice)
        ITERATED_WORK.check(self._work, self._advice)
        interrupts.THREAD.check()


def to_host(xp: Namespace, x: NDArray) -> NDArray:
    """The values in NumPy, for what CuPy lacks."""
    return x if xp is np else xp.asnumpy(x)


def from_host(xp: Namespace, x: NDArray) -> NDArray:
    """The inverse of `to_host`."""
    return xp.asanyarray(x)


def each_matrix(
    xp: Namespace, function: Callable[..., Any], results: Any, *operands: NDArray
) -> list[NDArray]:
    """The arrays of these specs, filled by a function of one matrix of each operand at a time."""
    arrays = [xp.empty(each.shape, each.dtype) for each in results]
    for at in np.ndindex(operands[0].shape[:-2]):
        for array, part in zip(arrays, function(*(x[at] for x in operands)), strict=True):
            array[at] = part
    return arrays
