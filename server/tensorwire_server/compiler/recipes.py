"""Which calls can join a fusion group, and what each adds to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import creation, elementwise, indexing, searching
from tensorwire_api.schema.checks import fits
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.index import is_basic
from tensorwire_api.schema.spec import Scalar, Tensor
from tensorwire_server.backends.base import Compute, Device, Namespace, NDArray
from tensorwire_server.compiler import codegen
from tensorwire_server.compiler.codegen.program import Operation
from tensorwire_server.kernels.elementwise import UFUNCS
from tensorwire_server.kernels.scalars import as_element

_EXACT = ("add", "subtract", "multiply", "divide", "negative", "abs", "sqrt", "where", "astype")


@dataclass(frozen=True, slots=True)
class Recipe:
    """What a form adds to a fusion group, whatever its sizes."""

    operations: tuple[Operation, ...]
    """The first takes the inputs. A second, if there is one, casts its result for the target."""
    inputs: tuple[int, ...]
    """Slots of the call's operands."""
    on_cpu: bool


def recipe_for(call: Call, device: Device) -> Recipe | None:
    """None if the call is not elementwise, or could fail."""
    if any(t.slot is None or t.dtype == dtypes.bfloat16 for t in call.operands):
        return None
    result, found = call.outputs[0], _first_operation(call, device.xp)
    if found is None or dtypes.bfloat16 in (result.dtype, found[0].gives):
        return None
    first, inputs = found
    if device.kind == "cuda" and any(each.dtype in dtypes.COMPLEX for each in inputs):
        return None  # a generated kernel cannot read one, even as a condition
    operations = [first]
    if first.gives != result.dtype:
        if first.name not in _EXACT:  # some kernels would round only once, straight into `out`
            return None
        operations.append(_cast(first.gives, result.dtype))
    if not all(codegen.supports(operation, device) for operation in operations):
        return None
    slots = tuple(each.slot for each in inputs if each.slot is not None)
    return Recipe(tuple(operations), slots, device.kind == "cpu")


def suits_layouts(recipe: Recipe, operands: Sequence[Tensor]) -> bool:
    """For some strides NumPy leaves its vector code for the C library, which rounds otherwise."""
    first = recipe.operations[0]
    if not recipe.on_cpu or first.name in _EXACT or first.gives not in dtypes.INEXACT:
        return True
    if first.gives == dtypes.float16:
        return all(each.contiguous for each in operands)
    return not any(stride < 0 for each in operands for stride in each.strides)


def _first_operation(call: Call, xp: Namespace) -> tuple[Operation, Sequence[Tensor]] | None:
    op, arguments, gives = call.op, call.arguments, call.outputs[0].dtype
    if op is indexing.setitem:  # assigning a tensor to a view is a cast
        value = arguments["value"]
        plain = is_basic(arguments["index"]) and value.ndim <= call.outputs[0].ndim
        return (_cast(value.dtype, gives), [value]) if plain and call.reads else None
    if op.can_fail:
        return None
    if op in (creation.astype, creation.copy):
        return _cast(arguments["x"].dtype, gives), [arguments["x"]]
    if op is searching.where:
        chosen = Operation("where", (dtypes.bool_, gives, gives), gives, partial(_where, xp))
        return chosen, call.operands
    if not isinstance(op, elementwise.Elementwise):
        return None
    *given, _ = arguments.values()
    inputs = tuple(each for each in given if isinstance(each, Tensor))
    *takes, gives = op.loop(inputs)
    # An exponent in a tensor can be refused, and NumPy takes short cuts that depend on its layout.
    if op is elementwise.pow_ and not isinstance(inputs[1], Scalar):
        return None
    if not all(map(fits, takes, inputs)):
        return None
    name, function = op.name, UFUNCS[op](xp)
    if len(inputs) < len(given):
        settings = tuple(... if isinstance(each, Tensor) else each for each in given)
        name, function = f"{name}{settings}", partial(_with_settings, function, settings)
    return Operation(name, tuple(takes), gives, function), inputs


def _cast(source: DType, target: DType) -> Operation:
    return Operation("astype", (source,), target, _assign)


def _assign(x: NDArray, *, out: NDArray) -> None:
    out[...] = x


def _where(xp: Namespace, condition: Any, x1: Any, x2: Any, *, out: NDArray) -> None:
    x1, x2 = (xp.asarray(as_element(x, out.dtype), out.dtype) for x in (x1, x2))
    out[...] = xp.where(condition, x1, x2)


def _with_settings(
    function: Compute, settings: Sequence[Any], *operands: Any, out: NDArray
) -> None:
    given = iter(operands)
    function(*(next(given) if each is ... else each for each in settings), out=out)
