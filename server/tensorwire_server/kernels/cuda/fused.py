"""One generated CUDA kernel for a fusion group.

A source depends on the steps and dtypes alone. Scalars, sizes and strides are arguments.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType, Number
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Compute, NDArray
from tensorwire_server.kernels.cuda.expressions import HELPERS, assignment, cast
from tensorwire_server.kernels.cuda.source import PRELUDE, STORED_TYPES, VALUE_TYPES, compiler

_PACK = 4  # elements that a thread moves at once, as one 16-byte access of float32
_THREADS = 256
_MOST_BLOCKS = 2**20
_USUAL_AXES = 4

_KERNEL = """
template <class T> struct alignas({pack} * sizeof(T)) Pack {{ T at[{pack}]; }};
// The innermost axis comes first. Strides count elements.
struct Layout {{ i64 axes, lengths[{axes}], strides[{count}][{axes}]; }};

extern "C" __global__ void run({parameters}, i64 packs, i64 size, Layout layout) {{
  auto element = [&]({element_parameters}) {{
    {body}
  }};
  const i64 first = (i64)blockIdx.x * blockDim.x + threadIdx.x, step = (i64)gridDim.x * blockDim.x;
  for (i64 i = first; i < packs; i += step) {{
    {load_packs}
    #pragma unroll
    for (int k = 0; k < {pack}; ++k) element({in_packs});
    {store_packs}
  }}
  for (i64 i = {pack} * packs + first; i < size; i += step) {{
    i64 at[{count}] = {{}};
    u64 rest = i;
    #pragma unroll
    for (int axis = 0; axis < {axes}; ++axis) {{
      if (axis >= layout.axes) break;
      const u64 outer = axis + 1 < layout.axes ? rest / layout.lengths[axis] : 0;
      const i64 place = rest - outer * layout.lengths[axis];
      #pragma unroll
      for (int n = 0; n < {count}; ++n) at[n] += place * layout.strides[n][axis];
      rest = outer;
    }}
    element({in_memory});
  }}
}}
"""


class Statement(NamedTuple):
    """A step. Its operands number the arrays, then the scalars, then the earlier steps."""

    name: str
    takes: tuple[DType, ...]
    gives: DType
    operands: Ints


class FusedKernel:
    """Steps that run as one kernel on the current GPU.

    An output may be exactly an input, and must overlap none in any other way.
    """

    def __init__(
        self, arrays: Sequence[DType], scalars: int, statements: Sequence[Statement], outputs: Ints
    ) -> None:
        self._inputs = len(arrays)
        known = [*arrays, *[None] * scalars, *(statement.gives for statement in statements)]
        self._stored = [*arrays, *(statements[n - len(arrays) - scalars].gives for n in outputs)]
        # A scalar is one argument for each dtype in which it is taken, rounded on the host.
        self._scalars: list[tuple[int, DType]] = []
        self._body = [f"const {VALUE_TYPES[t]} v{n} = x{n};" for n, t in enumerate(arrays)]
        for number, statement in enumerate(statements, len(arrays) + scalars):
            self._body.append(self._statement(number, statement, known))
        self._body += [f"x{place} = v{n};" for place, n in enumerate(outputs, len(arrays))]
        self._sources: dict[int, str] = {}

    def _statement(self, number: int, statement: Statement, known: Sequence[DType | None]) -> str:
        values = []
        for operand, dtype in zip(statement.operands, statement.takes, strict=False):
            if known[operand] is None:
                values.append(f"s{len(self._scalars)}")
                self._scalars.append((operand - self._inputs, dtype))
            else:
                values.append(cast(f"v{operand}", known[operand], dtype))
        return assignment(f"v{number}", statement.name, statement.takes, statement.gives, values)

    def source(self, axes: int = _USUAL_AXES) -> str:
        """The kernel for layouts of up to that many axes."""
        if axes in self._sources:
            return self._sources[axes]
        types = list(enumerate(STORED_TYPES[dtype] for dtype in self._stored))
        read, written = types[: self._inputs], types[self._inputs :]
        scalars = [f"{VALUE_TYPES[dtype]} s{n}" for n, (_, dtype) in enumerate(self._scalars)]
        kernel = _KERNEL.format(
            pack=_PACK,
            axes=axes,
            count=len(types),
            parameters=", ".join([f"{t}* p{n}" for n, t in types] + scalars),
            # Inputs go by value, so all are read before any output is written.
            element_parameters=", ".join(
                [f"{t} x{n}" for n, t in read] + [f"{t}& x{n}" for n, t in written]
            ),
            body="\n    ".join(self._body),
            load_packs=" ".join(
                [f"Pack<{t}> x{n} = ((Pack<{t}>*)p{n})[i];" for n, t in read]
                + [f"Pack<{t}> x{n};" for n, t in written]
            ),
            in_packs=", ".join(f"x{n}.at[k]" for n, _ in types),
            store_packs=" ".join(f"((Pack<{t}>*)p{n})[i] = x{n};" for n, t in written),
            in_memory=", ".join(f"p{n}[at[{n}]]" for n, _ in types),
        )
        return self._sources.setdefault(axes, PRELUDE + HELPERS + kernel)

    def __call__(
        self, arrays: Sequence[NDArray], scalars: Sequence[Number], outputs: Sequence[NDArray]
    ) -> None:
        """Run on arrays that all have one shape."""
        shape, every = outputs[0].shape, (*arrays, *outputs)
        size = math.prod(shape)
        if not size:
            return
        axes, layout, contiguous = _layout(shape, tuple((x.strides, x.itemsize) for x in every))
        aligned = contiguous and not any(x.data.ptr % (_PACK * x.itemsize) for x in every)
        packs = size // _PACK if aligned else 0
        with np.errstate(over="ignore"):
            values = [_converter(dtype)(scalars[number]) for number, dtype in self._scalars]
        blocks = min(-(-(packs or size) // _THREADS), _MOST_BLOCKS)
        arguments = (*every, *values, np.int64(packs), np.int64(size), layout)
        compiler().launch(self.source(axes), blocks, _THREADS, arguments)

    def prepared(self, layouts: Sequence[Tensor]) -> Compute:
        """A launch for small arrays, with all but their addresses worked out.

        `layouts` are those of the arrays and the outputs, in one shape. The launch takes the
        arrays, the scalars and the outputs, one after the other.
        """
        shape, size, count = layouts[0].shape, layouts[0].size, self._inputs
        axes, layout, _ = _layout(shape, tuple((x.strides, x.dtype.itemsize) for x in layouts))
        run, grid = compiler().loaded(self.source(axes)), (-(-size // _THREADS),)
        fixed, outputs = (np.int64(0), np.int64(size), layout), len(layouts) - count
        scalars = [(count + number, _converter(dtype)) for number, dtype in self._scalars]

        def launch(*given: Any) -> None:
            values = [convert(given[place]) for place, convert in scalars]
            run(grid, (_THREADS,), (*given[:count], *given[-outputs:], *values, *fixed))

        return launch


def _converter(dtype: DType) -> Callable[[Any], Any]:
    """Rounds a Python scalar to `dtype`, as an argument of the type in which that is computed."""
    if dtype == dtypes.float16:
        return lambda value: np.float32(np.float16(value))
    return dtype.type


@functools.lru_cache(4096)
def _layout(shape: Ints, operands: tuple[tuple[Ints, int], ...]) -> tuple[int, Any, bool]:
    """The room for axes that is needed, the kernel's `Layout`, and whether all is contiguous."""
    lengths: list[int] = []
    steps: list[list[int]] = []
    for axis in reversed(range(len(shape))):
        if shape[axis] == 1:
            continue
        step = [strides[axis] // itemsize for strides, itemsize in operands]
        if lengths and step == [inner * lengths[-1] for inner in steps[-1]]:
            lengths[-1] *= shape[axis]
        else:
            lengths.append(shape[axis])
            steps.append(step)
    room = max(len(lengths), _USUAL_AXES)
    table = np.zeros((1 + len(operands), room), np.int64)
    table[0, : len(lengths)] = lengths
    table[1:, : len(lengths)] = np.transpose(steps)
    words = np.append(np.int64(len(lengths)), table)
    # CuPy passes a host array of one element by value.
    return room, words.view(f"V{words.nbytes}"), steps == [[1] * len(operands)]
