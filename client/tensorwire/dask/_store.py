"""A worker's results, with those that are on its server kept out of Dask's spilling."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, MutableMapping
from typing import Any

import tensorwire as tw
from tensorwire.dask._nested import found


class Store(MutableMapping[Any, Any]):
    """Stands in for `Worker.data`. Other values, and all else that is asked, go to Dask's own."""

    def __init__(self, local: MutableMapping[Any, Any]) -> None:
        self._local = local
        self._remote: dict[Any, Any] = {}

    def __setitem__(self, key: Any, value: Any) -> None:
        if key in self:
            del self[key]
        (self._remote if found(value, tw.Array) else self._local)[key] = value

    def __getitem__(self, key: Any) -> Any:
        return self._home(key)[key]

    def __delitem__(self, key: Any) -> None:
        del self._home(key)[key]

    def __contains__(self, key: object) -> bool:
        return key in self._home(key)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain(self._remote, self._local)

    def __len__(self) -> int:
        return len(self._remote) + len(self._local)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._local, name)

    def _home(self, key: object) -> MutableMapping[Any, Any]:
        return self._remote if key in self._remote else self._local
