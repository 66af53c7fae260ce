"""Registering kernels with PyTorch's dispatcher.

A *kernel* takes tensors. A *lowering* takes arrays in their place, and gives new arrays. Both get
every argument of the op's schema, in order and with the defaults filled in.

A kernel that fails on its arguments needs no message of its own: PyTorch's CPU kernel is then shown
blanks like them, and either raises its own error or takes the call over.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import torch

from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._torch import fallback, strides
from tensorwire._torch.devices import OURS, on_two_devices
from tensorwire._torch.failures import guarded
from tensorwire._torch.tensors import (
    Tensor,
    array_of,
    cast,
    device_of,
    memory_id,
    owned,
    target_of,
    tensor_of,
    uploaded,
)
from tensorwire_api import dtypes, errors

Kernel: TypeAlias = Callable[..., Any]
F = TypeVar("F", bound=Kernel)

KEY = "PrivateUse1"
LIBRARY = torch.library.Library("aten", "IMPL")
KERNELS: dict[Any, Kernel] = {}
"""By overload, each as the dispatcher calls it."""
_BAD_ARGUMENTS = (ValueError, TypeError, IndexError, ArithmeticError)


class LackingError(Exception):
    """The arguments are right, but only the CPU has this case."""


def expect(condition: object) -> None:
    """State what PyTorch requires of the arguments."""
    if not condition:
        raise ValueError("PyTorch refuses these arguments")


def overload(name: str) -> Any:
    """The ATen op with a name such as "add.Tensor"."""
    packet, _, form = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), form or "default")


def with_defaults(op: Any, function: Kernel) -> Kernel:
    """Takes arguments as the dispatcher gives them, and passes all of the schema's by place."""
    parameters = op._schema.arguments
    defaults = tuple(each.default_value for each in parameters if not each.kwarg_only)
    named = {each.name: each.default_value for each in parameters if each.kwarg_only}
    if named.get("dtype") is not None:  # a schema gives a number, and it is always that of int64
        named["dtype"] = torch.int64
    last = tuple(named.values())

    def run(*values: Any, **settings: Any) -> Any:
        tail = (named | settings).values() if settings else last
        return function(*values, *defaults[len(values) :], *tail)

    return run


def by_place(op: Any, function: Kernel) -> Kernel:
    """The reverse: takes all by place, and passes the keyword-only ones by name."""
    named = [each.name for each in op._schema.arguments if each.kwarg_only]
    count = len(op._schema.arguments) - len(named)
    return lambda *values: function(
        *values[:count], **dict(zip(named, values[count:], strict=True))
    )


def register(op: Any, function: Kernel, *, falls_back: bool = True) -> None:
    """Make `function` the op's kernel."""
    complete = with_defaults(op, function)

    def run(*values: Any, **settings: Any) -> Any:
        try:
            return complete(*values, **settings)
        except (errors.TraceError, errors.DeviceMismatchError):
            raise
        except _BAD_ARGUMENTS:
            is_suspect = True
        except LackingError:
            is_suspect = False
        if is_suspect:
            fallback.try_on_blanks(op, values, settings)
        return fallback.on_the_cpu(op, *values, **settings)

    KERNELS[op] = guarded(run if falls_back else complete)
    LIBRARY.impl(op, KERNELS[op], KEY)


def kernel(*names: str, falls_back: bool = True) -> Callable[[F], F]:
    """Register a function of tensors."""

    def decorate(function: F) -> F:
        for name in names:
            register(overload(name), function, falls_back=falls_back)
        return function

    return decorate


def as_arrays(values: Sequence[Any], taken: set[int], *, indices: bool = False) -> list[Any]:
    """The arguments of a lowering. From the CPU come 0-d tensors, and perhaps `indices`."""

    def converted(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return OURS[value] if type(value) is torch.dtype else value
        if not value.is_cpu:
            taken.add(memory_id(x := array_of(value)))
            return x
        first = next(each for each in tensors_in(values) if not each.is_cpu)
        is_index = indices and not (value.is_floating_point() or value.is_complex())
        if value.dim() and (value is values[0] or not is_index):
            raise on_two_devices(first.device, value.device)
        return uploaded(value, device_of(first))

    return [[*map(converted, each)] if type(each) is list else converted(each) for each in values]


def tensors_in(values: Sequence[Any]) -> Iterator[Tensor]:
    """The tensors among an op's arguments."""
    for value in values:
        for item in value if isinstance(value, list | tuple) else (value,):
            if isinstance(item, torch.Tensor):
                yield item


def wide(x: Any) -> Any:
    """`x`, as float32 if it is an array of 16-bit floats."""
    is_half = isinstance(x, Array) and x._spec.dtype.itemsize == 2 and x.dtype in dtypes.HALF
    return cast(x, dtypes.float32) if is_half else x


def lowering(
    function: Kernel,
    *,
    widen: bool = False,
    indices: bool = False,
    like: int | None = None,
    writes: Sequence[int] = (),
) -> Kernel:
    """A function of arrays, as one of tensors.

    Args:
        function: It may give an operand or a view, which is then copied.
        widen: If the first tensor has 16-bit floats, compute in float32 and round the results.
        indices: Integer tensors may be on the CPU.
        like: The place of an image, whose channels-last layout the results of its rank keep.
        writes: The places of the tensors that it changes.
    """

    def lowered(*values: Any) -> Any:
        taken: set[int] = set()
        arguments, narrow, order = as_arrays(values, taken, indices=indices), None, None
        for place in writes:
            if values[place] is not None:
                arguments[place] = target_of(values[place])
        if widen and (dtype := OURS[next(tensors_in(values)).dtype]) in dtypes.HALF:
            arguments, narrow = [wide(each) for each in arguments], dtype
        if like is not None:
            order = strides.channels_order(next(tensors_in(values[like:])))

        def as_tensor(x: Any) -> Any:
            if not isinstance(x, Array):
                return x
            if narrow is not None and x.dtype == dtypes.float32:
                x = cast(x, narrow)
            if order is not None and x.ndim == len(order):
                return tensor_of(owned(xp.permute_dims(x, order), taken), order)
            return tensor_of(owned(x, taken))

        results = function(*arguments)
        return tuple(map(as_tensor, results)) if isinstance(results, tuple) else as_tensor(results)

    return lowered


def lowers(*names: str, **options: Any) -> Callable[[F], F]:
    """Register a lowering for these overloads, with the options of `lowering`."""

    def decorate(function: F) -> F:
        kernel(*names)(lowering(function, **options))
        return function

    return decorate
