"""A function as a session holds it, and the rule for a call of it that fails.

The first node that fails ends the call. Every result then holds that node's error, and every input
that the function may write is marked, since nobody can tell how far the writes had come.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tensorwire_api import errors
from tensorwire_api.graph import Node
from tensorwire_api.graph.functions import Function
from tensorwire_api.schema.forms import Form
from tensorwire_api.schema.interning import layout_of
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.compiler.functions import CompiledFunction
from tensorwire_server.memory.storage import FailedView, Handle, StoredError
from tensorwire_server.runtime.failures import Failures
from tensorwire_server.runtime.plans import Plan


@dataclass(eq=False, slots=True, weakref_slot=True)
class Defined:
    """A checked function, with what running it takes."""

    function: Function
    plans: dict[Form, Plan]
    """The plan of each node's form."""
    written: tuple[int, ...]
    """The places of the inputs that some node writes."""
    parts: Sequence[bytes] = ()
    """The serialized messages that defined it, from which it can be defined again."""
    nodes: int = 0
    """What it counts for against the limits."""
    schedule: Any = None
    """The reference evaluator's own, which it makes at the first call."""
    variants: dict[Any, CompiledFunction | str] = field(default_factory=dict)
    """By the way in which its arguments overlap: the compiled form, or why there is none."""


def fail_call(
    defined: Defined,
    inputs: Sequence[Handle],
    failures: Failures,
    exception: Exception,
    node: Node | None = None,
    site: int = 0,
    *,
    started: bool = True,
) -> list[Handle]:
    """The results of a call that has failed at `node`; or with none, as a whole, at `site`."""
    op, site = (node.form.call.op, node.site) if node else (None, site)
    failure = failures.of(exception, site, op)
    for place in defined.written:
        failures.mark(inputs[place], failure, untouched=not started)
    given = dict(zip(defined.function.inputs, inputs, strict=True))
    return [
        Handle(FailedView(x.spec, failures.account, given[x.buffer].storage, failure), x.spec)
        if x.buffer in given
        else failures.tensor(failure, x.spec)
        for x in defined.function.outputs
    ]


def check_inputs(defined: Defined, inputs: Sequence[Handle]) -> None:
    """Raise unless each tensor has the layout that the function was defined for, and no error."""
    for value, handle in zip(defined.function.inputs, inputs, strict=True):
        if handle.storage.failure is not None:  # first, since such a tensor's spec may be made up
            raise StoredError(handle.storage.failure)
        if handle.spec is not value.spec and layout_of(handle.spec) != layout_of(value.spec):
            raise errors.SignatureError(
                "jit: the function takes {expected}, and was given {given}",
                expected=_described(value.spec),
                given=_described(handle.spec),
            )


def _described(spec: Tensor) -> str:
    access = "read-only " if spec.readonly else ""
    return f"{access}{spec.dtype} {spec.shape} with strides {spec.strides} on {spec.device}"
