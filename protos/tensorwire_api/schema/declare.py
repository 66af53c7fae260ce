"""The `@op` decorator, and inference: what a call will give, found without any data.

Client and server both infer each form of a call once, and then apply its rule. See `forms`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, overload

from tensorwire_api import errors, limits
from tensorwire_api.schema.argtypes import Role
from tensorwire_api.schema.signature import Signature
from tensorwire_api.schema.spec import Scalar, Tensor, Unsized, View, Write, extent

OPS: dict[str, Op] = {}


@dataclass(slots=True)
class Call:
    """An op with checked arguments, and what it will give."""

    op: Op
    arguments: dict[str, Any]
    """Every parameter's value, cast and normalised."""
    operands: tuple[Tensor, ...]
    """The tensors and scalars among the arguments."""
    reads: tuple[Tensor, ...]
    """The tensors whose data the kernel reads. An argument that is only written is not one."""
    results: tuple[Tensor, ...]
    """The results that get an id or a name of their own."""
    write: Write | None
    single: bool
    """Whether the declaration returned one result, not a tuple."""
    device: Any
    """The device of the operands, or None if there are none."""

    @property
    def target(self) -> str | None:
        """The name of the device that the call asks for, if it asks."""
        name: str | None = self.arguments.get("device")
        return name

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        """The results, or the region that is written."""
        return self.results if self.write is None else (self.write,)

    @property
    def waits(self) -> bool:
        """Whether the caller must hear from the server before it goes on."""
        return self.op.waits or any(isinstance(result, Unsized) for result in self.results)

    @property
    def work(self) -> int:
        """Element steps: what was declared, or one pass over the largest tensor if that is more."""
        one_pass = max((extent(each.shape) for each in self.outputs), default=0)
        if not self.op.sparse:
            one_pass = max(one_pass, sum(extent(each.shape) for each in self.reads))
        return max(one_pass, sum(each.work for each in self.outputs))

    @property
    def scratch(self) -> int:
        """Bytes of working memory."""
        return sum(each.scratch for each in self.outputs)


def tensors_in(value: Any) -> Iterator[Tensor]:
    """The tensors and scalar operands in an argument."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from tensors_in(item)


class Op:
    """A declared op. Calling it runs the bare declaration, so one can build on another."""

    def __init__(
        self,
        declaration: Callable[..., Any],
        name: str,
        *,
        waits: bool = False,
        function: bool = True,
        sparse: bool = False,
        can_fail: bool = True,
        rule: Callable[..., Any] | None = None,
    ) -> None:
        if name in OPS:
            raise ValueError(f"{name} is declared twice")
        self.name, self.waits, self.function, self.sparse = name, waits, function, sparse
        self.can_fail, self.rule = can_fail, rule
        self.doc = inspect.getdoc(declaration) or ""
        self.signature = Signature(name, declaration)
        self._declaration = declaration
        self._with_tensors = [
            (p.name, p.type.reads and p.role is not Role.WRITTEN)
            for p in self.signature.parameters.values()
            if p.role in (Role.TENSOR, Role.OPERAND, Role.WRITTEN, Role.INDEX)
        ]
        OPS[name] = self

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        """What the declaration returns for arguments that need no cast."""
        return self._declaration(*arguments, **settings)

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def infer(self, arguments: Mapping[str, Any]) -> Call:
        """Check a call whose arguments are given by name. Errors start with the op's name."""
        try:
            return self.infer_bound(self.signature.bind(arguments))
        except errors.Error as error:
            raise errors.in_op(error, self.name) from None

    def infer_bound(self, bound: dict[str, Any]) -> Call:
        """The same for every parameter's value, already cast. Errors do not name the op."""
        operands: tuple[Tensor, ...] = ()
        reads: tuple[Tensor, ...] = ()
        for name, is_read in self._with_tensors:
            value = bound[name]
            found = (value,) if isinstance(value, Tensor) else (*tensors_in(value),)
            operands += found
            if is_read:
                reads += tuple([each for each in found if type(each) is not Scalar])
        device = _common_device(operands)
        if reads and bound.get("device") is not None and bound["device"] != str(device):
            raise _on_two_devices(device, bound["device"])
        settings = bound.copy()
        leading = [settings.pop(each.name) for each in self.signature.positional]
        given = self._declaration(*leading, **settings)
        if isinstance(given, Write):
            return Call(self, bound, operands, reads, (), given, True, device)
        single = isinstance(given, Tensor)
        results = tuple(map(_fresh, (given,) if single else given or ()))
        limits.RESULTS.check(len(results))
        return Call(self, bound, operands, reads, results, None, single, device)


def _fresh(result: Tensor) -> Tensor:
    """An argument that a declaration hands back stands for new memory of its shape and dtype."""
    if isinstance(result, View) or (result.contiguous and result.slot is None):
        return result
    return Tensor(result.shape, result.dtype).costs(work=result.work, scratch=result.scratch)


def _common_device(operands: tuple[Tensor, ...]) -> Any:
    devices = [each.device for each in operands if type(each) is not Scalar]
    for other in devices:
        if other is not devices[0] and other != devices[0]:
            raise _on_two_devices(devices[0], other)
    return devices[0] if devices else None


def _on_two_devices(first: object, second: object) -> errors.Error:
    return errors.DeviceMismatchError(
        "operands are on {first} and {second}; move one with sync or to_device",
        first=first,
        second=second,
    )


@overload
def op(declaration: Callable[..., Any], /) -> Op: ...
@overload
def op(
    *,
    namespace: str = "",
    waits: bool = False,
    function: bool = True,
    sparse: bool = False,
    can_fail: bool = True,
    rule: Callable[..., Any] | None = None,
) -> Callable[[Callable[..., Any]], Op]: ...
def op(declaration: Any = None, /, *, namespace: str = "", **options: Any) -> Any:
    """Declare an op: the signature gives the argument types, the body checks and infers.

    Args:
        declaration: The function. A trailing underscore is dropped from its name.
        namespace: The SDK's module and the dotted prefix on the wire, such as "nn".
        **options: `waits` makes the call wait, so that it can fail where it was made.
            `function=False` keeps the op out of the SDK's namespace, for an array method.
            `sparse` says that the kernel touches only the elements that it selects, so the
            size of the operands does not count as work. `can_fail=False` says that no values make
            the kernel raise, so it may be fused, or dropped if unused.
            `rule` is its short rule, from `rules`.
    """

    def declare(function: Callable[..., Any]) -> Op:
        name = function.__name__.rstrip("_")
        return Op(function, f"{namespace}.{name}" if namespace else name, **options)

    return declare if declaration is None else declare(declaration)
