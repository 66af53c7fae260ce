"""A short rule, made from one example of a call, says what the declaration says of any other."""

import random

import numpy as np
import pytest

from tensorwire_api import errors
from tensorwire_api.ops import OPS
from tensorwire_api.schema.argtypes import Role
from tensorwire_api.schema.forms import SMALL_WORK, Form, costs
from tensorwire_api.schema.index import basic_view
from tensorwire_api.schema.interning import Interner, layout_of
from tensorwire_api.schema.spec import Scalar, Tensor, View, c_strides

WITH_RULES = sorted(name for name, op in OPS.items() if op.rule)
INTERN = Interner()
SETTINGS = {"axis": [None, 0, -1, (0, 1)], "keepdims": [False, True], "dtype": [None, "float32"]}


class RandomCall:
    """The form comes from `fixed`, and the sizes from `varied`."""

    def __init__(self, op, fixed, varied):
        self.fixed, self.varied = random.Random(fixed), random.Random(varied)
        self.specs, self.bounds, self.slots = [], [], 0
        self.dtype = np.dtype(self.fixed.choice(["float32", "float64", "int32", "bool"]))
        self.usual = [self.varied.choice([1, 2, 3, 3, 5, 5, 70, 0]) for _ in range(3)]
        self.usual = self.varied.choice([self.usual, self.usual[:1] * 3])
        found = {name: self.argument(each) for name, each in op.signature.parameters.items()}
        self.arguments = {name: value for name, value in found.items() if value is not None}

    def argument(self, parameter):
        pick = self.fixed.choice
        if parameter.name == "out":
            return pick([self.tensor, lambda: None])()
        if parameter.role is Role.INDEX:
            return tuple(self.item() for _ in range(pick([0, 1, 1, 2, 2, 3])))
        if parameter.role is Role.OPERAND and self.fixed.random() < 0.2:
            self.slots += 1
            return Scalar(pick([1, 0.5]), self.slots - 1)
        if parameter.role in (Role.OPERAND, Role.TENSOR, Role.WRITTEN):
            return self.tensor()
        return pick(SETTINGS.get(parameter.name, [None]))

    def tensor(self):
        lengths = self.usual[3 - self.fixed.randrange(4) :]
        shape = tuple(self.varied.choice([n] * 8 + [1, 4]) for n in lengths)
        steps = c_strides(shape, self.dtype.itemsize)
        strides = tuple(each * self.varied.choice([1, 1, 2, -1]) for each in steps)
        self.specs.append(INTERN(Tensor(shape, self.dtype, strides), "cpu:0"))
        self.slots += 1
        return self.specs[-1].in_slot(self.slots - 1)

    def bound(self):
        self.bounds.append(self.varied.choice([*range(-3, 4), 0, 1, 69, 2**63 - 1, -(2**63)]))
        return self.bounds[-1]

    def item(self):
        match self.fixed.choice(["int", "int", "slice", "slice", None, ...]):
            case "int":
                return self.bound()
            case "slice":
                return slice(*(self.bound() if self.fixed.random() < 0.5 else None for _ in "abc"))
            case other:
                return other


def declared(op, given):
    try:
        return op.infer(given.arguments)
    except errors.Error:
        return None


@pytest.mark.parametrize("name", WITH_RULES)
def test_a_rule_agrees_with_its_declaration(name):
    op, answered, left, call = OPS[name], 0, object(), None

    def by_declaration(*_):
        return call and left

    for fixed in range(200 if op.rule.__name__ != "elementwise" else 25):
        rule = None
        for varied in range(20):
            given = RandomCall(op, fixed, f"{fixed} {varied}")
            call = declared(op, given)
            if rule is None:
                if call is not None:
                    rule = op.rule(call, INTERN(call.outputs[0], "cpu:0").kind, by_declaration)
                    form = Form(call, given.arguments)
                continue
            sizes = *given.specs, *given.bounds
            if (sized := rule(*sizes)) is left:
                continue
            assert (sized is None) == (call is None), given.arguments
            if call is not None:
                answered += 1
                require_the_same(sized, call)
                assert form.infer(sizes).outputs[0].shape == call.outputs[0].shape
    assert answered > 5


def require_the_same(sized, call):
    (spec, offset, work, scratch), (output,) = sized, call.outputs
    if "index" in call.arguments:
        output = basic_view(call.arguments["x"], call.arguments["index"])
    assert layout_of(spec)[1:] == layout_of(INTERN(output, "cpu:0"))[1:]
    assert spec.dtype == output.dtype
    assert offset == (output.offset if isinstance(output, View) else 0)
    full_work, full_scratch = costs(call)
    assert (work > SMALL_WORK, scratch) == (full_work > SMALL_WORK and spec.size > 0, full_scratch)
