"""A bounded cache. Clients decide what goes into caches, so each must have an end."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Cache(dict[K, V]):
    """A dict that makes room for a new entry by dropping its oldest ones.

    Reading is a plain dict's, which keeps no record of use and so costs the hot path nothing. An
    entry that is still wanted when its turn comes is simply made again.
    """

    __slots__ = ("_capacity", "_lock", "_weight", "_weights")

    def __init__(self, capacity: int) -> None:
        self._capacity, self._weight = capacity, 0
        self._weights: OrderedDict[K, int] = OrderedDict()
        self._lock = threading.RLock()

    def add(self, key: K, value: V, weight: int = 1) -> V:
        """Store `value` as the newest entry, taking that much of the capacity, and return it."""
        with self._lock:
            self._weight += weight - self._weights.pop(key, 0)
            while self._weight > self._capacity and self._weights:
                oldest, freed = self._weights.popitem(last=False)
                self._weight -= freed
                self.pop(oldest, None)
            self._weights[key] = weight
            self[key] = value
        return value
