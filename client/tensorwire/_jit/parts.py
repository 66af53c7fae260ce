"""Cuts a finished trace into the messages that define it, none of which is large."""

from __future__ import annotations

from collections.abc import Sequence

from tensorwire._jit.recorder import Recorder
from tensorwire_api import dtypes, limits
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.functions import DRAW

_PART_WORDS = 32_768


def parts_of(
    recorder: Recorder, id_: int, writes: Sequence[int], outputs: Sequence[int]
) -> list[pb.FunctionPart]:
    """The parts of a function with that id, which writes those inputs and gives those values."""
    part = pb.FunctionPart(id=id_, generators=len(recorder.draws), writes=writes)
    for x in recorder.inputs:
        spec, layout = x._spec, part.inputs.add(id=x._number).layout
        layout.dtype, layout.device = dtypes.name(spec.dtype), spec.device.name
        layout.shape[:], layout.strides[:], layout.readonly = (
            spec.shape,
            spec.strides,
            spec.readonly,
        )
    parts, table, words, size, may_cut = [part], dict[bytes, int](), list[int](), 0, True
    for first, *rest in recorder.body.records:
        is_full = len(table) == limits.TEMPLATES.value
        if may_cut and (is_full or len(words) + size // 8 > _PART_WORDS):
            part.code.extend(words)
            parts.append(part := pb.FunctionPart(id=id_))
            words, size = [], 0
            if is_full:
                table.clear()
        may_cut = type(first) is bytes or first != DRAW  # that one belongs with the op after it
        if type(first) is bytes:
            if first not in table:
                table[first] = len(table) + 1
                part.templates.add(id=table[first]).MergeFromString(first)
                size += len(first)
            first = table[first]
        words += first, *rest
    part.code.extend(words)
    part.outputs.extend(outputs)
    part.last = True
    return parts
