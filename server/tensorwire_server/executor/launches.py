"""A run of planned calls, as a flat list of kernel launches with no bookkeeping between them.

Only the run's inputs and what outlives it are tensors. The rest are bare arrays, each dropped or
overwritten at its last use, and a view is made only if a kernel reads it. A view of an input is
made once, beforehand.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Compute, Device, NDArray
from tensorwire_server.executor.plans import Kernel, Plan
from tensorwire_server.memory.storage import Handle

#: A function, what picks its arguments, the cell for its result, and the cells to empty then.
_Instruction: TypeAlias = tuple[Compute, Compute, int, list[int]]


@dataclass(eq=False, slots=True)
class Value:
    """A tensor of the run: an input, a kernel's result, or a view of either."""

    spec: Tensor
    base: Value | None = None
    offset: int = 0
    is_input: bool = False

    @property
    def root(self) -> Value:
        """The input or result whose memory this is."""
        return self.base or self


class Number:
    """A scalar operand that changes from one run to the next."""


class Step(NamedTuple):
    """One kernel. An operand is a `Value`, a `Number`, or a Python scalar."""

    kernel: Kernel
    operands: Sequence[Any]
    results: Sequence[Value]
    plan: Plan | None = None
    changes: Value | None = None
    """The input that it writes."""


def picker(places: Sequence[int]) -> Callable[[Any], Sequence[Any]]:
    """Takes those items out of a list, with no Python in between."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


class Launches:
    """Works on one list of cells: the inputs' arrays, the numbers, and then its own."""

    def __init__(
        self,
        device: Device,
        inputs: Sequence[Value],
        numbers: Sequence[Number],
        steps: Sequence[Step],
        kept: Sequence[Value],
    ) -> None:
        """`kept` are the kernels' results that outlive the run."""
        self.peak = self._held = 0
        """The most bytes that the run has allocated at once."""
        self.size = 0
        """The bytes that it allocates in all."""
        self._device = device
        self._cell: dict[Any, int] = {each: n for n, each in enumerate((*inputs, *numbers))}
        self._first = len(self._cell)
        self._cells: list[Any] = []
        self._views: dict[tuple[int, Tensor, int], int] = {}  # by input, spec and offset
        self._code: list[_Instruction] = []
        self._ignored = self._new_cell()
        self.has_written = self._new_cell(False)
        """The cell that tells, after a failure, whether an input has changed."""
        last_use = {
            each.root: step
            for step in steps
            for each in (*step.results, *step.operands)
            if type(each) is Value
        }
        for value in *inputs, *kept:
            last_use.pop(value, None)
        first_write = next((step for step in steps if step.changes), None)
        for step in steps:
            values = (each.root for each in (*step.operands, *step.results) if type(each) is Value)
            self._add(step, [each for each in dict.fromkeys(values) if last_use.get(each) is step])
            if step is first_write:
                self._emit(partial(bool, True), [], self.has_written)
        self._kept = picker([self._cell[value] for value in kept])
        self._kernels = [each[:2] for each in self._code if each[2] == self._ignored]
        self._preparations = [each[:3] for each in self._code if each[2] > self.has_written]
        self.run = device.bind(partial(_run, self._code, self._kept))
        """Takes the list of cells, and returns the buffers of `kept`."""

    def cells(self, arrays: list[Any], inputs: Sequence[Handle], numbers: Sequence[float]) -> Any:
        """The list for one run, which needs the inputs' storages no further."""
        cells, device = [*arrays, *numbers, *self._cells], self._device
        for (number, spec, offset), cell in self._views.items():
            base = inputs[number]
            buffer = base.storage.buffers[device]
            cells[cell] = device.view(buffer, spec, (base.offset or 0) + offset)
        return cells

    def for_later(self, cells: list[Any]) -> tuple[Compute, Sequence[NDArray]]:
        """Make every buffer and view now. Gives what to call instead of `run`, and `kept`.

        Each kernel must be one that fills or writes.
        """
        for function, operands, result in self._preparations:
            cells[result] = function(*operands(cells))
        return self._fill, self._kept(cells)

    def _fill(self, cells: list[Any]) -> None:
        for function, operands in self._kernels:
            function(*operands(cells))
        cells.clear()

    def _add(self, step: Step, dying: list[Value]) -> None:
        kernel, places = step.kernel, [self._place(each) for each in step.operands]
        for result in step.results:
            donor = next((each for each in dying if _may_overwrite(step, each, result)), None)
            if donor is not None:
                dying.remove(donor)
                self._cell[result] = self._cell[donor]
                continue
            self._cell[result] = self._new_cell()
            self._held += result.spec.nbytes
            self.size += result.spec.nbytes
            if kernel.fills:
                empty = partial(self._device.xp.empty, result.spec.shape, result.spec.dtype)
                self._emit(empty, [], self._cell[result])
        self.peak = max(self.peak, self._held + kernel.scratch)
        made = [self._cell[result] for result in step.results]
        if kernel.fills:
            self._emit(kernel.function, places + made, self._ignored)
        else:
            self._emit(kernel.function, places, made[0] if made else self._ignored)
        views = [x for x in step.operands if type(x) is Value and x.base and not x.base.is_input]
        self._held -= sum(each.spec.nbytes for each in dying)
        dropped = self._code[-1][-1]
        dropped += (self._cell[each] for each in dying)
        dropped += (self._cell.pop(each) for each in dict.fromkeys(views))
        if dying:  # a ufunc returns its `out`
            dropped.append(self._ignored)

    def _place(self, operand: Any) -> int:
        if type(operand) not in (Value, Number):
            return self._new_cell(operand)
        if operand not in self._cell:
            base, spec, offset = key = self._cell[operand.base], operand.spec, operand.offset
            if operand.base.is_input:
                self._views[key] = cell = self._views.get(key) or self._new_cell()
            else:
                layout, cell = map(self._new_cell, (spec, offset)), self._new_cell()
                self._emit(self._device.view, [base, *layout], cell)
            self._cell[operand] = cell
        return self._cell[operand]

    def _new_cell(self, content: Any = None) -> int:
        self._cells.append(content)
        return self._first + len(self._cells) - 1

    def _emit(self, function: Compute, places: Sequence[int], result: int) -> None:
        self._code.append((function, picker(places), result, []))


def _may_overwrite(step: Step, dying: Value, result: Value) -> bool:
    """Whether a result can take the buffer of an operand, which is read whole and no other way."""
    if not step.kernel.elementwise or dying.spec is not result.spec or dying in step.results:
        return False
    # NumPy is slower in place on one element, and rounds complex numbers otherwise.
    if result.spec.size == 1 or result.spec.dtype.kind == "c":
        return False
    return not any(type(each) is Value and each.base is dying for each in step.operands)


def _run(code: list[_Instruction], kept: Compute, cells: list[Any]) -> Any:
    for function, operands, result, dropped in code:
        cells[result] = function(*operands(cells))
        for cell in dropped:
            cells[cell] = None
    return kept(cells)
