"""What the rest of the server needs from a device."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from tensorwire_api.errors import Error
from tensorwire_api.schema.spec import Tensor

#: `numpy` or `cupy`.
Namespace: TypeAlias = Any
#: An array of either.
NDArray: TypeAlias = Any
Compute: TypeAlias = Callable[..., Any]


class _Thread(threading.local):
    serves_session = False
    """Whether the thread ends with a session's stream, and so frees its library handles."""
    reserve: Callable[[int], AbstractContextManager[Any]] = nullcontext
    """For a kernel that runs outside the server's lock: charges working memory for a while."""


THREAD = _Thread()


@dataclass(slots=True)
class Pool:
    """Physical memory. All `cpu:N` draw on one pool; each GPU has its own."""

    capacity: int
    used: int = 0
    credit: int = 0
    """The bytes that may still be charged before `review` is called."""
    review: Callable[[int], int] = lambda size: 2**60
    """Makes sure that the system has room for `size` more bytes, and gives the new credit."""


class Device(ABC):
    """A memory space in which kernels run. Any thread may call any method.

    A *buffer* is a C-contiguous array that the device allocated.
    """

    kind: ClassVar[str]
    xp: ClassVar[Namespace]
    work_limit: ClassVar[int]
    """The element steps that one op may take. A running kernel cannot be cancelled."""

    def __init__(self, number: int, pool: Pool) -> None:
        self.name = f"{self.kind}:{number}"
        self.pool = pool
        self.limit = pool.capacity
        self.used = 0
        self.bit = 0
        """The device's place in every storage's mask."""

    def __str__(self) -> str:
        return self.name

    @abstractmethod
    def empty(self, spec: Tensor) -> NDArray:
        """A buffer that holds anything, so it must be filled before anyone can read it."""

    @abstractmethod
    def view(self, buffer: NDArray, spec: Tensor, offset: int) -> NDArray:
        """The array that lies in `buffer` as `spec` says, from `offset` bytes in."""

    @abstractmethod
    def store(self, buffer: NDArray, offset: int, data: memoryview) -> None:
        """Copy host bytes into a buffer. The caller may reuse `data` afterwards."""

    @abstractmethod
    def fetch(self, array: NDArray) -> np.ndarray[Any, Any]:
        """An array's values in C order on the host, where they may still be the device's own."""

    @abstractmethod
    def reaches(self, other: Device) -> bool:
        """Whether data moves between the two with no stop in between."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """The hardware facts of a `tensorwire.v1.Device`."""

    def restrict(self, limit: int) -> None:
        """Hold at most `limit` bytes."""
        self.limit = min(self.pool.capacity, limit)

    def pull(self, buffer: NDArray, source: Device, array: NDArray) -> bool:
        """Fill a buffer from an array that need not pass through the host. False if it must."""
        if source is not self:
            return False
        self.bind(self.xp.copyto)(buffer, array)
        return True

    def bind(self, compute: Compute) -> Compute:
        """`compute`, made to run on this device whichever thread calls it."""
        return compute

    def with_libraries(self, compute: Compute) -> Compute:
        """`compute`, for a kernel that calls BLAS, a solver or an FFT, and writes nothing."""
        return compute

    def explain(self, exception: Exception) -> Error | None:
        """The typed error for a failure of the device's own libraries."""
        return None

    def stamp(self) -> Any:
        """A mark after the kernels launched so far. Only a device that runs behind has one."""
        raise NotImplementedError

    def seconds_between(self, first: Any, second: Any) -> float:
        """The device's time from one stamp to a later one, once it has reached that."""
        raise NotImplementedError

    def synchronize(self) -> None:  # noqa: B027 (the CPU has nothing to wait for)
        """Wait for the kernels launched so far."""

    def trim(self) -> None:  # noqa: B027
        """Give cached memory back to the system."""
