"""Finds, in a function's ops and without any values, those that reach across a batch's rows.

An op's *span* is how many elements it combines into one. If that grows with the number of rows,
the op mixes them, as a mean, a sort or a matrix product over the first axis does.
"""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tensorwire._session import recording
from tensorwire_api import errors
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.signature import OpParameter

# `any` and `all` are left out, since they may only choose between ways to the same results.
_combines = re.compile(
    r"(nan)?(sum|prod|mean|var|std|median|quantile|percentile|(arg)?(max|min|sort|partition))"
    r"|(nancum|cumulative_)(sum|prod)|count_nonzero|top_k|accumulate"
    r"|.*(softmax|logsumexp)|linalg\.(vector_)?norm"
).fullmatch


class Spans:
    """What one trace combines and draws."""

    def __init__(self) -> None:
        self.found: set[tuple[str, int]] = set()
        """Each op's name with its span."""
        self.drawn = 0
        """How many random values it draws."""
        self.has_while_loop = False

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        """Note the ops that this thread traces meanwhile."""
        recorder = recording.current()
        recorder.on_op = self._note
        yield
        self.has_while_loop = recorder.has_while_loop

    def _note(
        self, op: Op, parameters: Sequence[OpParameter], values: Sequence[Any], size: int
    ) -> None:
        given = {each.name: value for each, value in zip(parameters, values, strict=False)}
        first = given.get(op.signature.positional[0].name) if op.signature.positional else None
        shape: Any = getattr(first, "shape", ())
        if op.name.startswith("random."):
            self.drawn += size
        elif op.name == "matmul":
            self.found.add((op.name, shape[-1]))
        elif shape and _combines(op.name):
            axis = given.get("axis", op.signature.parameters["axis"].default)
            axes = range(len(shape)) if axis is None else axis
            axes = axes if isinstance(axes, Sequence) else [axes]
            self.found.add((op.name, math.prod(shape[each] for each in axes)))


def require_rows_apart(fewer: Spans, more: Spans, ratio: int) -> None:
    """Compare two traces, of which the second has `ratio` times the rows."""
    if more.drawn != ratio * fewer.drawn:
        raise errors.InvalidValueError(
            "it draws a random value that all rows share, and so would merged calls; draw one for "
            "each row, or publish it with batched=False"
        )
    if more.has_while_loop:  # which may well go on until the worst row is done
        return
    for name, span in sorted(more.found - fewer.found):
        if (name, span / ratio) in fewer.found:
            raise errors.InvalidValueError(
                "through {culprit}, a row of the results depends on the other rows, so calls "
                "cannot be merged; work along the other axes, or publish it with batched=False",
                culprit=name,
            )
