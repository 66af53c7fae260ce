"""A schedule as runs of kernel launches, with library calls, loops and branches between them.

No launch depends on a call: kernels find the slots through one table of addresses, which is filled
before a run. So a run can be replayed as a CUDA graph. The host reads each predicate.

The host learns of a bad index only later, so the kernels behind it still run. Those that would
change an argument do nothing, and before a library call that would, the host waits and looks.
"""

from __future__ import annotations

import functools
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.wire.chunks import as_bytes
from tensorwire_server.backends.base import Device, NDArray
from tensorwire_server.compiler.codegen.cuda import kernel
from tensorwire_server.compiler.codegen.cuda.geometry import Geometry, Style, geometry
from tensorwire_server.compiler.codegen.cuda.groups import DTYPES
from tensorwire_server.compiler.codegen.frames import Frame, NodeError, addresses, index_error
from tensorwire_server.compiler.codegen.signatures import Kernels, Signature, split
from tensorwire_server.compiler.nests.ir import (
    ARENA,
    Access,
    Block,
    Check,
    Either,
    LibraryCall,
    Nest,
    Repeat,
    Target,
    UncompilableError,
    Window,
    items_in,
)
from tensorwire_server.kernels.cuda.expressions import expression
from tensorwire_server.kernels.cuda.source import compiler

if TYPE_CHECKING:
    from tensorwire_server.backends.cuda_graphs import Launch

_RUN = 256  # launches in one graph, at most
_TURN = 0.004  # seconds for which a loop goes on without a pause
# A block takes a column of twice this in one launch, as in a language model's products.
_COLUMN_RUN = 2048
_TRUTH = Tensor((), dtypes.bool_)


def _generates(name: str, takes: tuple[DType, ...]) -> bool:
    return DTYPES.issuperset(takes) and expression(name, takes) is not None


def target(device: Device) -> Target:
    """What the passes need to know."""
    # There are never enough pieces, so every long row is taken in stages. That bounds how many
    # values a thread adds one by one.
    return Target(
        device, DTYPES, _generates, 2**62, tiles=False, column_run=_COLUMN_RUN, storing=32
    )


def _is_argument(x: Access) -> bool:
    return x.buffer is not None and x.buffer.slot != ARENA and x.buffer.spec is None


def _styles(signature: Signature) -> Callable[[Style], Any]:
    """Gives a signature's kernel in each of the few styles."""
    return functools.cache(lambda style: compiler().loaded(kernel.source(signature, style)))


class Launches:
    """An `Executable` for a GPU."""

    def __init__(self, device: Any, body: Block, stop: Callable[[], None] = lambda: None) -> None:
        """`stop` is called before each kernel is compiled and each run captured, and may raise."""
        self._device, self._stop, self._kernels = device, stop, Kernels(_styles, stop)
        self.checks: list[Check] = []
        self._launches: dict[tuple[Signature, Geometry], Launch] = {}
        self._runs: dict[tuple[Launch, ...], Callable[[], None]] = {}
        self._lock = threading.Lock()
        nests = [each for each in items_in(body) if type(each) is Nest]
        self._may_fail = any(type(x) is Check for nest in nests for x in nest.numbers)
        slots = [x.buffer.slot for nest in nests for x in nest.accesses if x.buffer]
        try:
            self._table = device.bind(device.graphs.table)(2 + max(slots, default=0))
            self._body = device.bind(self._assemble)(body)
        except MemoryError:
            raise UncompilableError("the device had no memory for its tables") from None
        self.kernels = len(self._kernels)

    def run(self, frame: Frame) -> Iterator[bool]:
        """Do one call."""
        return _Call(self, frame).whole(self._body)

    def launch(self, run: Callable[[], None], table: list[int]) -> None:
        """Queue a run for the call that has these addresses."""
        with self._lock:  # other calls share the table, and the stream keeps this order
            self._table.fill(table)
            run()

    def _assemble(self, block: Block) -> Block:
        """The same block, with functions that queue runs in place of its nests."""
        found: Block = []
        for kind, items in itertools.groupby(block, type):
            if kind is Nest:
                launches = tuple(map(self._launch, items))
                found += (self._run(launches[n : n + _RUN]) for n in range(0, len(launches), _RUN))
            elif kind is LibraryCall:
                found += items
            else:
                found += (kind(x.predicate, *map(self._assemble, x[1:])) for x in items)
        return found

    def _launch(self, nest: Nest) -> Launch:
        signature, words = split(nest, self.checks)
        signature = signature._replace(axis=0)  # along which only a CPU divides the work
        guarded = self._may_fail and _is_argument(nest.accesses[0])
        key = signature, geometry(nest, words, self._device.multiprocessors, guarded=guarded)
        if key not in self._launches:
            style, blocks, threads, every = key[1]
            host: NDArray = np.array(every, np.int64)
            if style.by_value:
                given = compiler().by_value(host)
            else:
                given = self._device.empty(Tensor(host.shape, dtypes.int64))
                self._device.store(given, 0, as_bytes(host))
            function = self._kernels[signature](style)
            self._launches[key] = self._table.launch(function, blocks, threads, given)
        return self._launches[key]

    def _run(self, launches: tuple[Launch, ...]) -> Callable[[], None]:
        if launches not in self._runs:  # an unrolled loop repeats its runs
            self._stop()
            self._runs[launches] = self._device.graphs.prepare(launches)
        return self._runs[launches]


class _Call:
    """The state of one call. Its *status* holds the first check that failed, and the index."""

    def __init__(self, launches: Launches, frame: Frame) -> None:
        self._launches, self._frame = launches, frame
        self._status: NDArray = None

    def whole(self, body: Block) -> Iterator[bool]:
        if self._launches.checks:
            self._status = self._frame.device.xp.zeros(2, np.int64)
        self._resume()
        try:
            yield from self._walk(body)
        except NodeError:
            self._require_no_failure()  # an earlier bad index may be the cause
            raise
        self._require_no_failure()

    def _resume(self) -> None:
        status = 0 if self._status is None else self._status.data.ptr
        self._table = [status, *addresses(self._frame, lambda x: x.data.ptr)]
        self._deadline = time.monotonic() + _TURN

    def _walk(self, block: Block) -> Iterator[bool]:
        for item in block:
            if type(item) is Repeat:
                yield from self._loop(item)
            elif type(item) is Either:
                yield from self._walk(item.first if self._holds(item.predicate) else item.second)
            elif type(item) is LibraryCall:
                if item.written and _is_argument(item.written.access):
                    self._require_no_failure()
                self._frame.call(item)
            else:
                self._launches.launch(item, self._table)
            yield False

    def _loop(self, item: Repeat) -> Iterator[bool]:
        yield from self._walk(item.first)
        while self._holds(item.predicate):
            yield from self._walk(item.second)
            if time.monotonic() > self._deadline:
                self._require_no_failure()  # after which the loop might never end
                yield True
                self._resume()
            yield from self._walk(item.first)

    def _holds(self, predicate: Access) -> bool:
        return bool(self._frame.array(Window(predicate, _TRUTH)))

    def _require_no_failure(self) -> None:
        if self._status is not None:
            check, index = self._frame.device.fetch(self._status).tolist()
            if check:
                raise index_error(self._launches.checks[check - 1], index)
