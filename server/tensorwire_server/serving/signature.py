"""What a published function takes and gives, and checking a call's arguments against that."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from tensorwire_api import dtypes, errors, limits
from tensorwire_api.dtypes import DType
from tensorwire_api.paths import is_text
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.v1 import tensor_pb2
from tensorwire_server.runtime.functions import Defined


class Signature:
    """The same for every variant, but for the number of rows."""

    def __init__(self, header: pb.FunctionHeader, variants: Sequence[Defined]) -> None:
        """Raises unless the header fits the variants, and they fit each other."""
        self.name, self.batched = header.name, header.batched
        limits.STRUCTURE_BYTES.check(len(header.structure))
        limits.VARIANTS.check(len(variants))
        if not variants or (len(variants) > 1 and not self.batched):
            raise errors.InvalidValueError("a function has one variant, or more if it is batched")
        tensors = [_tensors_of(header, each) for each in variants]
        self.parameters, self.results = tensors[0]
        self.rows = [self._rows_of(*each) for each in tensors] if self.batched else []
        """Those of each variant."""
        if self.batched and (self.rows[0] != 1 or self.rows != sorted({*self.rows})):
            raise errors.InvalidValueError("the variants' numbers of rows must rise from 1")
        takes, gives = (", ".join(map(self._shown, each.items())) for each in tensors[0])
        self.text = f"{self.name}({takes}) -> ({gives})"

    def _rows_of(self, parameters: Mapping[str, Tensor], results: Mapping[str, Tensor]) -> int:
        if not parameters:
            raise errors.SignatureError("a batched function needs a parameter, to have rows")
        rows = next(iter(parameters.values())).shape[:1]
        for ours, theirs in (self.parameters, parameters), (self.results, results):
            for (name, first), spec in zip(ours.items(), theirs.values(), strict=True):
                if not rows or (spec.shape, spec.dtype) != ((*rows, *first.shape[1:]), first.dtype):
                    raise errors.ShapeError(
                        "the first axis of each argument and result of a batched function is its "
                        "rows, but '{parameter}' has shape {shape} for a first axis of {rows}",
                        parameter=name,
                        shape=spec.shape,
                        rows=rows[0] if rows else "none",
                    )
        return rows[0]

    def shape_of(self, spec: Tensor, rows: int = -1) -> Ints:
        """The shape of a parameter or a result, in a call with that many rows."""
        return (rows, *spec.shape[1:]) if self.batched else spec.shape

    def _shown(self, item: tuple[str, Tensor]) -> str:
        name, spec = item
        lengths = ("rows" if length < 0 else str(length) for length in self.shape_of(spec))
        return f"{name}: {dtypes.name(spec.dtype)}[{', '.join(lengths)}]"

    def described(self) -> tensor_pb2.Function:
        """For a listing."""
        message = tensor_pb2.Function(name=self.name, batched=self.batched, signature=self.text)
        for field, tensors in (
            (message.parameters, self.parameters),
            (message.results, self.results),
        ):
            for name, spec in tensors.items():
                field.add(name=name, dtype=dtypes.name(spec.dtype), shape=self.shape_of(spec))
        return message

    def require_arguments(self, given: Collection[str]) -> None:
        """Check that there is one argument for each parameter, and no other."""
        for name in (each for each in given if each not in self.parameters):
            raise self._about(errors.SignatureError("there is no such parameter"), name)
        for name in (each for each in self.parameters if each not in given):
            raise self._about(errors.SignatureError("it is missing"), name)

    def require_results(self, asked: Collection[str]) -> None:
        """Check that the function has these results."""
        for name in (each for each in asked if each not in self.results):
            raise self._about(errors.SignatureError("there is no such result"), name, "output")

    @contextmanager
    def reading(self, name: str) -> Iterator[Tensor]:
        """Gives a parameter's spec. An error in the block gets its name, and the valid form."""
        try:
            yield self.parameters[name]
        except errors.Error as error:
            raise self._about(error, name) from None

    def require_fit(self, parameter: Tensor, dtype: DType, shape: Ints) -> None:
        """Check one argument."""
        if dtype != parameter.dtype:
            message = "it is {dtype}, and must be {expected}"
            raise errors.DTypeError(message, dtype=dtype, expected=parameter.dtype)
        if len(shape) != parameter.ndim or shape != self.shape_of(parameter, *shape[:1]):
            raise errors.ShapeError("its shape is {shape}", shape=shape)

    def rows_in(self, shapes: Sequence[Ints]) -> int:
        """The rows of a call whose arguments, in order, each fit. It is 1 if none has rows."""
        if not self.batched:
            return 1
        for name, shape in zip(self.parameters, shapes, strict=True):
            if shape[0] != shapes[0][0]:
                message = "it has {rows} rows, and the first argument has {expected}"
                error = errors.ShapeError(message, rows=shape[0], expected=shapes[0][0])
                raise self._about(error, name)
        limits.ROWS.check(shapes[0][0])
        return shapes[0][0]

    def _about(self, error: errors.Error, name: str, what: str = "argument") -> errors.Error:
        message = f"{{function}}: {what} '{{parameter}}': {{message}}; expected {{signature}}"
        # A long signature is clipped, so the parameter's own form comes first.
        if len(self.text) > errors.VARIABLE_BYTES and name in self.parameters:
            form = self._shown((name, self.parameters[name]))
            error = errors.reworded(error, "{message}; it takes {form}", form=form)
        return errors.reworded(
            error, message, function=self.name, parameter=name, signature=self.text
        )


def _tensors_of(
    header: pb.FunctionHeader, defined: Defined
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    inputs, outputs = defined.function.inputs, defined.function.outputs
    for names in header.parameters, header.results:
        limits.PUBLISHED_TENSORS.check(len(names))
        for name in names:
            limits.NAME_LENGTH.check(len(name))
            if not (name and is_text(name)):
                raise errors.InvalidValueError(
                    "'{name}' cannot name a parameter or result", name=name
                )
        if len({*names}) < len(names):
            raise errors.InvalidValueError("the names {names} are not all different", names=names)
    if len(header.parameters) > len(inputs) or len(header.results) != len(outputs):
        raise errors.SignatureError("the names do not match the function's inputs and outputs")
    parameters = {name: x.spec for name, x in zip(header.parameters, inputs, strict=False)}
    if not all(each.contiguous and not each.readonly for each in parameters.values()):
        raise errors.InvalidValueError("a parameter must be C-contiguous and writable")
    return parameters, {name: x.spec for name, x in zip(header.results, outputs, strict=True)}
