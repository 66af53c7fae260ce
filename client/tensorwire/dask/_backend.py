"""Telling dask.array about our arrays: how to make them, convert them and weigh them."""

# mypy: allow-untyped-calls

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.backends import ArrayBackendEntrypoint, array_creation_dispatch
from dask.array.dispatch import percentile_lookup, to_numpy_dispatch
from dask.sizeof import sizeof

import tensorwire as tw
from tensorwire.dask._meta import Meta
from tensorwire.dask._random import BitGenerator, RandomState
from tensorwire_api import dtypes, errors


def _creation(name: str, prototype: str = "meta") -> Any:
    """Dask's own function, which makes its chunks after a prototype."""

    def create(*values: Any, **named: Any) -> Any:
        if named.get(prototype) is None:
            named[prototype] = Meta()
        return getattr(array_creation_dispatch.dispatch("numpy"), name)(*values, **named)

    create.__name__ = name
    return staticmethod(create)


def to_tensorwire(chunk: Any) -> tw.Array:
    """Upload a chunk. Dask names the tasks after this function."""
    return chunk if isinstance(chunk, tw.Array) else tw.asarray(chunk)


class _Backend(ArrayBackendEntrypoint):
    ones, zeros, empty, full = map(_creation, ("ones", "zeros", "empty", "full"))
    arange = _creation("arange", "like")
    RandomState = RandomState
    default_bit_generator = BitGenerator

    @classmethod
    def to_backend_dispatch(cls) -> Callable[[Any], tw.Array]:
        return to_tensorwire

    @staticmethod
    def to_backend(data: Any) -> Any:
        if isinstance(data._meta, Meta | tw.Array):
            return data
        meta = Meta(np.empty((0,) * data.ndim, dtypes.as_dtype(data.dtype)))
        return data.map_blocks(to_tensorwire, meta=meta)


def _to_numpy(chunk: Any) -> Any:
    return chunk.numpy() if isinstance(chunk, tw.Array) else np.asarray(chunk)


def _percentiles(chunk: Any, q: Any, method: str = "linear") -> tuple[Any, int]:
    """A chunk's percentiles, which Dask merges in NumPy, and its length."""
    if not len(chunk):
        return None, 0
    return _to_numpy(np.percentile(chunk, [*q], method=method)), len(chunk)  # type: ignore[call-overload]


def register() -> None:
    """Make our arrays known to Dask, in this process."""
    if da.array_expr_enabled():
        raise errors.PreconditionError(
            "tensorwire.dask does not work with Dask's query planning for arrays, which takes only "
            "NumPy's chunks; set array.query-planning to False before dask.array is imported, or "
            "set DASK_ARRAY__QUERY_PLANNING=False"
        )
    array_creation_dispatch.register_backend("tensorwire", _Backend())
    for kind in tw.Array, Meta:
        da.register_chunk_type(kind)
        to_numpy_dispatch.register(kind, _to_numpy)
        percentile_lookup.register(kind, _percentiles)
    # What moving a chunk costs, from which the scheduler keeps tasks beside their data.
    sizeof.register(tw.Array, lambda x: x.nbytes)
    # The other method, "p2p", downloads every chunk and passes it through the workers' disks.
    dask.config.update_defaults({"array": {"rechunk": {"method": "tasks"}}})
