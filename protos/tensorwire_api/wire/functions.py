"""Functions on the wire: the records that give one its structure, and the template of a call.

`FunctionPart` in `session.proto` describes both.
"""

from __future__ import annotations

from tensorwire_api.v1 import session_pb2 as pb

LOOP, TEST, BRANCH, ELSE, END, DRAW = range(-1, -7, -1)
"""The first words of the records that are not ops."""

CALL = "jit.call"
"""What a call's template has in place of an op's name."""


def call_holes(inputs: int, generators: int) -> list[int]:
    """The holes of a call: the function's id, its inputs, and each generator's seed and counter."""
    return [pb.HOLE_INT, *[pb.HOLE_TENSOR] * inputs, *[pb.HOLE_INT] * (2 * generators)]


def call_template(inputs: int, generators: int, results: int) -> bytes:
    """The serialized template, with no id, that calls any function with these counts."""
    template = pb.Template(op=CALL, results=results)
    terms = template.arguments.add(name="operands").value.sequence.items
    for hole in call_holes(inputs, generators):
        terms.add(hole=hole)
    return template.SerializeToString()
