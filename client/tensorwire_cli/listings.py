"""What the commands that list things show."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from tensorwire_api import errors
from tensorwire_api.v1 import service_pb2
from tensorwire_api.v1 import tensor_pb2 as pb
from tensorwire_cli.records import record
from tensorwire_cli.tables import Column, Table, size

_MODULES = ("tensorwire", "tw", "numpy", "np")


def devices(found: Iterable[pb.Device]) -> Table:
    """A row for each device."""
    columns = (
        Column("DEVICE"),
        Column("USED", number=True),
        Column("TOTAL", 1, number=True),
        Column("USE%", 3, number=True),
        Column("CACHED", 4, number=True),
        Column("PROCESSORS", 6, number=True),
        Column("CAPABILITY", 5, number=True),
        Column("MODEL", 2, prose=True),
    )
    rows = [
        (
            each.name,
            size(each.memory_used),
            size(each.memory_total),
            f"{each.memory_used / max(each.memory_total, 1):.0%}",
            size(each.memory_cached),
            each.multiprocessors or None,
            each.compute_capability,
            each.model,
        )
        for each in found
    ]
    return Table(columns, rows)


def ops(found: Iterable[pb.Op]) -> Table:
    """A row for each op, with the first paragraph of its doc."""
    rows = [(op.name, " ".join(op.doc.partition("\n\n")[0].split())) for op in found]
    return Table((Column("OP"), Column("SUMMARY", 1, prose=True)), rows)


def find_op(found: Sequence[pb.Op], typed: str) -> pb.Op:
    """The op that someone means by `nn.softmax`, `tw.nn.softmax()` or `SOFTMAX`."""
    name = typed.strip().lower().removesuffix("()")
    module, _, rest = name.partition(".")
    name = rest if module in _MODULES and rest else name
    matches = [op for op in found if op.name.lower() == name]
    matches = matches or [op for op in found if op.name.lower().endswith(f".{name}")]
    if len(matches) > 1:
        names = ", ".join(op.name for op in matches)
        raise errors.NotFoundError("'{name}' could be any of {names}", name=typed, names=names)
    if not matches:
        raise errors.not_found("op", name, (op.name for op in found))
    return matches[0]


def op_page(op: pb.Op) -> Iterator[str]:
    """The lines that describe one op."""
    defaults = [
        f"{each.name}={each.default_value}"
        for each in op.parameters
        if each.default_value not in ("", "None")
    ]
    notes = [f"by default {', '.join(defaults)}"] if defaults else []
    yield from map(errors.printable, (op.signature, *notes, "", *op.doc.split("\n")))


def tensor_record(tensor: pb.Tensor) -> dict[str, Any]:
    """A tensor for --json."""
    fields = record(tensor)
    del fields["values"]  # which a listing never has
    return fields | {"nbytes": _nbytes(tensor)}


def _nbytes(tensor: pb.Tensor) -> int:
    item = 2 if tensor.dtype == "bfloat16" else np.dtype(tensor.dtype).itemsize
    return math.prod(tensor.shape) * item


def tensors(found: Iterable[pb.Tensor]) -> Table:
    """A row for each tensor. The last column is there only if some tensor is marked."""
    columns = (
        Column("NAME"),
        Column("DTYPE", 2),
        Column("SHAPE", 1),
        Column("SIZE", 3, number=True),
        Column("DEVICE", 4),
        Column("COPIES", 5),
        Column("MARK", 1, prose=True),
    )
    rows = [
        (
            each.name,
            each.dtype,
            tuple(each.shape),
            size(_nbytes(each)),
            each.device,
            ",".join(copy.device + "(stale)" * (not copy.current) for copy in each.copies),
            _mark(each.mark) if each.HasField("mark") else None,
        )
        for each in found
    ]
    if any(row[-1] for row in rows):
        return Table(columns, rows)
    return Table(columns[:-1], [row[:-1] for row in rows])


def _mark(mark: pb.Mark) -> str:
    writer = f"session {mark.session}" if mark.session else "a published function"
    return f"{mark.reason}, left by {writer}: {mark.message}"


def files(found: Iterable[service_pb2.File]) -> Table:
    """A row for each file."""
    columns = (Column("PATH"), Column("SIZE", 1, number=True), Column("MODIFIED", 2))
    rows = [
        (each.path, size(each.size), f"{datetime.fromtimestamp(each.modified):%Y-%m-%dT%H:%M}")
        for each in found
    ]
    return Table(columns, rows)


def functions(found: Iterable[pb.Function]) -> Table:
    """A row for each published function."""
    columns = (
        Column("NAME"),
        Column("BATCHED", 2),
        Column("PERSISTED", 3),
        Column("DEVICE", 4),
        Column("SIGNATURE", 1, prose=True),
    )
    yes = "no", "yes"
    rows = [(x.name, yes[x.batched], yes[x.persisted], x.device, x.signature) for x in found]
    return Table(columns, rows)


def function_tensors(function: pb.Function) -> Table:
    """A row for each parameter and result."""
    rows = [
        (each.name, role, each.dtype, tuple(each.shape))
        for role, tensors in (("parameter", function.parameters), ("result", function.results))
        for each in tensors
    ]
    return Table((Column("NAME"), Column("ROLE", 3), Column("DTYPE", 2), Column("SHAPE", 1)), rows)
