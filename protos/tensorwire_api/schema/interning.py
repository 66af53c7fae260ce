"""One object for each spec, so that specs are cheap to find, to compare and to use as keys."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from typing import Any

from tensorwire_api.dtypes import DType
from tensorwire_api.schema.spec import Ints, Tensor

_CAPACITY = 4096


class Kind(dict[Any, Tensor]):
    """All that a spec says apart from its sizes: dtype, rank, device and whether it is read-only.

    Plans are keyed on kinds. `kind[shape]` is the C-contiguous spec of that shape, and
    `kind[shape, strides]` is the spec of any layout.
    """

    __slots__ = ("_ages", "device", "dtype", "readonly")
    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__, __ne__ = object.__eq__, object.__ne__

    def __init__(
        self, dtype: DType, readonly: bool, device: Hashable, ages: deque[tuple[Kind, Any]]
    ) -> None:
        self.dtype, self.readonly, self.device, self._ages = dtype, readonly, device, ages

    def __missing__(self, key: Any) -> Tensor:
        shape, strides = key if key and type(key[0]) is tuple else (key, None)
        spec = Tensor(shape, self.dtype, strides, readonly=self.readonly)
        if strides is not None and spec.contiguous:
            spec = self[shape]
        elif strides is not None and strides != spec.strides:
            spec = self[shape, spec.strides]
        else:
            spec.device, spec.kind = self.device, self
        self[key] = spec
        self._ages.append((self, key))
        if len(self._ages) > _CAPACITY:
            kind, oldest = self._ages.popleft()
            kind.pop(oldest, None)
        return spec


class Interner:
    """The specs that were made most recently, by kind.

    The table is bounded, so two equal specs can be different objects. That costs a cache miss, and
    is never wrong. Kinds are few, and are never forgotten.
    """

    def __init__(self) -> None:
        self._kinds: dict[Hashable, Kind] = {}
        self._ages: deque[tuple[Kind, Any]] = deque()

    def __call__(self, spec: Tensor, device: Hashable) -> Tensor:
        """The plain `Tensor` with the layout of `spec` on `device`."""
        key = spec.dtype, len(spec.shape), spec.readonly, device
        kind = self._kinds.get(key)
        if kind is None:
            kind = self._kinds.setdefault(key, Kind(spec.dtype, spec.readonly, device, self._ages))
        return kind[spec.shape] if spec.contiguous else kind[spec.shape, spec.strides]


def layout_of(spec: Tensor) -> tuple[Kind, Ints, Ints]:
    """What is equal for two interned specs exactly when they say the same."""
    return spec.kind, spec.shape, spec.strides
