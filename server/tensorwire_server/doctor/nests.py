"""Loop nests as `tw.jit` makes them, whose generated code must give NumPy's values."""

from __future__ import annotations

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Device
from tensorwire_server.compiler import codegen
from tensorwire_server.compiler.codegen.frames import Frame
from tensorwire_server.compiler.nests.ir import Access, Buffer, Nest
from tensorwire_server.doctor.samples import require_close, upload

SIZES = 35, 768  # on a GPU, one element a thread and then packs


def check(size: int, device: Device) -> None:
    """Raise unless a row reduction, a map and a column reduction are right, in two calls."""
    dtype, shape = dtypes.float32, (size, size)
    x, tops, sums = (
        Access(Buffer(0, slot=slot), 0, strides, dtype)
        for slot, strides in enumerate([(4 * size, 4), (4, 0), (0, 4)], 1)
    )
    first, second = ("load", dtype, 1), ("load", dtype, 2)
    body = [
        Nest(shape, [tops, x], [], (first,), (0,), "maximum", (1,)),
        Nest(shape, [x, x, tops], [], (first, second, ("divide", dtype, 0, 1)), (2,)),
        Nest(shape, [sums, x], [], (first,), (0,), "add", (0,), axis=1),
    ]
    executable = codegen.for_functions(device)[1](body, lambda: None)
    for host in np.random.default_rng(0).uniform(1, 2, (2, *shape)).astype(dtype):
        arrays = [device.empty(Tensor((size,), dtype)) for _ in range(3)]
        arrays.insert(1, upload(device, host))
        device.bind(list)(executable.run(Frame(device, arrays, [0] * 4, [])))
        require_close(device.fetch(arrays[3]), (host / host.max(1, keepdims=True)).sum(0))
