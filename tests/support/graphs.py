"""Builds graphs by hand, and runs them in this process: compiled, or by the reference evaluator."""

import numpy as np

from tensorwire_api.graph import Graph, Node, Parameter, Value, check
from tensorwire_api.ops import OPS
from tensorwire_api.schema.argtypes import Role
from tensorwire_api.schema.forms import Form, Rules
from tensorwire_api.schema.spec import Scalar, Tensor, View
from tensorwire_server import backends
from tensorwire_server.compiler import compile_graph, steps
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.storage import Handle
from tensorwire_server.runtime import Engine
from tensorwire_server.runtime.evaluate import evaluate
from tensorwire_server.runtime.execute import execute
from tensorwire_server.runtime.failures import Failures


class Builder:
    """`g.add(x, 1.0)` adds a node and gives its result. A `Parameter` may stand for any number."""

    def __init__(self):
        self.engine = Engine(backends.open_devices(["cpu:0"], None))
        self.device, self.account = self.engine.device(None), Account(None)
        self.inputs, self.parameters, self.nodes, self.dead = {}, {}, [], set()
        self.kernels = {}

    def input(self, array, *, dead=False):
        buffer = Value(self.engine.intern(Tensor(array.shape, array.dtype), self.device))
        self.inputs[value := buffer.view(buffer.spec)] = array
        self.dead.update([buffer] * dead)
        return value

    def free(self, *values):
        self.nodes[-1] = self.nodes[-1]._replace(frees=(*self.nodes[-1].frees, *values))

    def __getattr__(self, name):
        return lambda *given, **named: self._node(OPS[name], given, named)

    def _node(self, op, given, named):
        operands, bounds = [], []

        def example(x, parameter):
            if isinstance(x, tuple):
                return tuple(example(item, parameter) for item in x)
            if isinstance(x, slice):
                return slice(*example((x.start, x.stop, x.step), parameter))
            if isinstance(x, Value):
                operands.append(x)
                return x.spec.in_slot(len(operands) - 1)
            number = self.parameters.setdefault(x, x.example) if isinstance(x, Parameter) else x
            if parameter.role is Role.OPERAND:
                operands.append(x)
                return Scalar(number, len(operands) - 1)
            bounds.extend([x] * (parameter.type.bounds and type(number) is int))
            return number

        parameters = op.signature.parameters
        named = dict(zip(parameters, given, strict=False)) | named
        arguments = {name: example(x, parameters[name]) for name, x in named.items()}
        form = Form(op.infer(arguments), arguments)
        node = Node(form, tuple(operands), tuple(bounds), None, None, len(self.nodes))
        rule = Rules(self.engine.intern).rule(form, self.device, len(node.examples), 0)
        plan = self.engine.plan(form, rule)
        self.kernels[form] = plan.kernel
        spec, offset, _, _ = plan.rule(*node.examples) if plan.rule else plan.sized
        resizes, view = node.varies and spec.ndim > 0, isinstance(form.call.outputs[0], View)
        part = None
        if view or plan.has_region:
            part = operands[0].view(spec, None if node.varies else offset, resizes=resizes)
        result = None if form.call.write else part if view else Value(spec, resizes=resizes)
        self.nodes.append(node._replace(result=result, region=None if view else part))
        return result

    @property
    def graph(self):
        return Graph((*self.inputs,), (*self.parameters,), (*self.nodes,), frozenset(self.dead))

    @property
    def steps(self):
        return steps.select(self.graph, check(self.graph), self.kernels)

    def compiled(self, **options):
        return compile_graph(self.graph, self.kernels, self.device, **options)

    def run(self, compiled=None, numbers=None):
        """The outputs and then the inputs that are left, each as an array or as its error's text.

        With no `compiled`, the reference evaluator runs. None if `execute` refuses, having changed
        no input.
        """
        graph, numbers = self.graph, numbers or [*self.parameters.values()]
        failures = Failures(self.engine, self.account, "", lambda error: None)
        with self.engine.lock:
            inputs = [
                self.engine.create(self.account, x.spec, array.tobytes())
                for x, array in self.inputs.items()
            ]
            kept = [h for x, h in zip(self.inputs, inputs, strict=True) if x.base not in self.dead]
            if compiled is None:
                tensors = dict(zip(self.inputs, map(Handle.another, inputs), strict=True))
                given = dict(zip(self.parameters, numbers, strict=True))
                outputs = evaluate(graph, tensors, given, failures)
            else:
                storages = [each.storage for each in inputs]
                outputs = execute(compiled, inputs, storages, numbers, failures)
            if outputs is None:
                for handle, array in zip(inputs, self.inputs.values(), strict=True):
                    np.testing.assert_array_equal(handle.array(), array)
            found = None if outputs is None else [*map(_contents, (*outputs, *kept))]
            for handle in *inputs, *(outputs or ()):
                handle.storage.drop()
        assert self.account.used == 0
        return found

    def agrees(self, compiled, numbers=None):
        """Check a compiled graph against the reference evaluator, and give what both gave."""
        found, expected = self.run(compiled, numbers), self.run(None, numbers)
        np.testing.assert_equal(found, expected)
        return found


def _contents(handle):
    failure = handle.storage.failure
    return f"{failure.error} at {failure.site}" if failure else handle.array().copy()
