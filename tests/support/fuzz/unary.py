"""Inputs for RunOp and the other unary RPCs."""

import contextlib
import math
from functools import partial

from google.protobuf import message_factory
from google.protobuf.struct_pb2 import Struct

from support.fuzz import messages
from support.fuzz.calls import calls, draw, mapped
from support.fuzz.operands import Family
from support.fuzz.target import HANG_SECONDS
from support.harness import METHODS, typed
from tensorwire_api import errors
from tensorwire_api.v1 import service_pb2 as pb

_MOST_OUTPUTS = 300  # each is deleted by a call of its own
_UNARY = [name for name in METHODS if name not in ("Session", "Upload", "ListOps", "ListDevices")]


def _json(value):
    match value:
        case tuple():
            return [_json(item) for item in value]
        case complex():
            return {"re": _json(value.real), "im": _json(value.imag)}
        case float() if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        case int() if abs(value) >= 2**53:
            return str(value)
        case None | bool() | int() | float() | str():
            return value
    return _index_text(value)


def _index_text(item):
    if type(item) is tuple:
        return ", ".join(map(_index_text, item))
    if isinstance(item, slice):
        return f"{item.start}:{item.stop}:{item.step}"
    return "..." if item is ... else str(item)


def _request(op, arguments, outputs):
    request = pb.RunOpRequest(op=op, outputs=outputs, replace=True)
    request.args.update(
        {name: _index_text(v) if name == "index" else _json(v) for name, v in arguments.items()}
    )
    return request


def create(target, name, operand):
    """Bind a name to an operand, unless earlier results have used up the quota."""
    stub = target.server.stub
    with contextlib.suppress(errors.AllocationError), typed():
        stub.CreateTensor(pb.CreateTensorRequest(name=name, replace=True, **operand.contents()))
        if view := operand.steps()[1]:
            stub.RunOp(_request(view[0], {"x": name, **view[1]}, [name]))
    return name


def run_op(target, rng):
    """RunOp with each op in turn."""
    stub = target.server.stub
    for op, arguments, results in calls(rng):
        names = {}

        def named(operand, names=names):
            if operand not in names:
                names[operand] = create(target, f"t{len(names)}", operand)
            return names[operand]

        outputs = [f"r{n}" for n in range(min(results, _MOST_OUTPUTS))]
        request = _request(op, mapped(named, arguments), outputs)
        yield f"{op}: {arguments}", partial(stub.RunOp, request, timeout=HANG_SECONDS)
        if len(outputs) > 8 or len(names) > 8 or rng.random() < 0.05:
            target.delete_names()


def other_calls(target, rng):
    """The other unary RPCs and Download, on a few names, with random and damaged requests."""
    while True:
        for name in messages.NAMES:
            create(target, name, Family(rng).operand())
        for method in rng.choices(_UNARY + ["CreateTensor", "ReadTensor"] * 3, k=12):
            request = messages.fill(
                rng, message_factory.GetMessageClass(METHODS[method].input_type)()
            )
            if method == "CreateTensor" and rng.random() < 0.7:
                _give_values(rng, request)
            sent = [request if rng.random() < 0.7 else messages.damaged(rng, request)]
            sent *= rng.choice([1] * 30 + [0, 2])
            yield f"{method}: {sent}", partial(target.send, method, *sent)
        target.delete_names()


def _give_values(rng, request):
    family = Family(rng)
    kind = rng.choice(["bool", "int", "float", "number", "number | str | None"])

    def nested(shape):
        return tuple(nested(shape[1:]) for _ in range(shape[0])) if shape else draw(family, kind)

    holder = Struct()
    holder["values"] = _json(nested([min(length, 3) for length in family.shape[-4:]]))
    request.values.CopyFrom(holder.fields["values"])
    request.replace = True
    if rng.random() < 0.7:
        request.ClearField("shape")
