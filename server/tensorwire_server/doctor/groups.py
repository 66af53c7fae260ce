"""Fusion groups that must give NumPy's values, and the very bits of their ops run one by one."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import OPS
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.schema.spec import Scalar, Tensor
from tensorwire_server.backends.base import Device
from tensorwire_server.compiler import codegen
from tensorwire_server.compiler.codegen.program import Instruction, Operation, Program
from tensorwire_server.doctor.samples import require_close, run, upload
from tensorwire_server.kernels.elementwise import UFUNCS

#: A step is an op and its operands: "x" and "y" (both used), a float, or "_" for the last result.
Steps: TypeAlias = list[tuple[Any, ...]]

DTYPES = dtypes.float16, dtypes.float32, dtypes.float64
GROUPS: dict[str, Steps] = {
    "gated GELU": [
        *[("multiply", "x", "x"), ("multiply", "_", 0.044715), ("add", "_", 1.0)],
        *[("multiply", "_", "x"), ("multiply", "_", 0.7978845608), ("tanh", "_")],
        *[("add", "_", 1.0), ("multiply", "_", "x"), ("multiply", "_", 0.5)],
        ("multiply", "_", "y"),
    ],
    "multiply and add": [("multiply", "x", "y"), ("add", "_", "x"), ("divide", "_", 3.0)],
    "roots and bounds": [("abs", "x"), ("sqrt", "_"), ("maximum", "_", "y"), ("exp", "_")],
    "floored division": [("floor_divide", "x", 0.1), ("remainder", "_", 7.0), ("add", "_", "y")],
}


def check(group: Steps, dtype: DType, device: Device) -> None:
    """Raise unless the group is right on packed and on strided operands."""
    x, y = np.random.default_rng(0).normal(size=(2, 33, 35)).astype(dtype)
    scalars = [each for step in group for each in step if isinstance(each, float)]
    alone, expected, steps = {"x": x, "y": y}, {"x": x, "y": y}, []
    numbers = {"x": 0, "y": 1} | {value: 2 + n for n, value in enumerate(scalars)}
    for name, *operands in group:
        op = OPS[name]
        assert isinstance(op, Elementwise)
        given = (alone[each] if each in alone else Scalar(each) for each in operands)
        (alone["_"],) = run(device, name, dict(zip(op.signature.parameters, given, strict=False)))
        expected["_"] = op.like(*(expected.get(each, each) for each in operands))
        operation = Operation(name, (dtype,) * len(operands), dtype, UFUNCS[op](device.xp))
        steps.append(Instruction(operation, tuple(numbers[each] for each in operands)))
        numbers["_"] = 1 + len(scalars) + len(steps)
    require_close(alone["_"], expected["_"])
    program = Program((dtype, dtype), (float,) * len(scalars), tuple(steps), (numbers["_"],))
    for strided in False, True:
        arrays = [upload(device, each, strided=strided) for each in (x, y)]
        out = device.empty(Tensor(x.shape, dtype))
        codegen.runner(program, device)(arrays, scalars, [out])
        np.testing.assert_array_equal(device.fetch(out), alone["_"], "fused, and one by one")
