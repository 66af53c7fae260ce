"""Measuring what a kernel allocates, to compare with what its call is charged."""

import tracemalloc

from tensorwire_api.limits import KIB
from tensorwire_api.ops import OPS
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Pool
from tensorwire_server.backends.cpu import CpuDevice
from tensorwire_server.kernels import registry

NUMPYS_BUFFERS = 200 * KIB  # of a fixed size, so they are not charged


def peak_and_charge(name, arguments, arrays):
    operands, specs = [], {}
    for parameter, value in arguments.items():
        if value in arrays:
            array = arrays[value]
            value = Tensor(array.shape, array.dtype, array.strides).in_slot(len(operands))
            operands.append(array)
        specs[parameter] = value
    call = OPS[name].infer(specs)
    bound = registry.bind(call, CpuDevice(0, Pool(0)))
    results = sum(getattr(t, "at_most", t.size) * t.dtype.itemsize for t in call.results)
    tracemalloc.start()
    try:
        bound.compute(*operands)
        return tracemalloc.get_traced_memory()[1], results + call.scratch + bound.scratch
    finally:
        tracemalloc.stop()
