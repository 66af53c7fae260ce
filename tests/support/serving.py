"""Calling published functions as other languages do."""

import numpy as np

from support.harness import typed
from tensorwire_api.inference import inference_pb2 as pb
from tensorwire_api.v1 import service_pb2


def inference(server, method, metadata=None, /, **fields):
    """A call of the Open Inference Protocol."""
    request, reply = (getattr(pb, method + each) for each in ("Request", "Response"))
    call = server.channel.unary_unary(
        f"/inference.GRPCInferenceService/{method}", request.SerializeToString, reply.FromString
    )
    with typed():
        return call(request(**fields), metadata=metadata, timeout=60)


def call(server, name, /, **arguments):
    """The values of each result of CallFunction."""
    results = server.call("CallFunction", name=name, args=arguments).get("results", {})
    return {key: each["values"] for key, each in results.items()}


def start_call(server, name, timeout=60, /, **arguments):
    request = service_pb2.CallFunctionRequest(name=name)
    request.args.update(arguments)
    return server.stub.CallFunction.future(request, timeout=timeout)


def only_result(future):
    with typed():
        (result,) = future.result().results.values()
    return np.array([each.number_value for each in result.values.list_value.values])


def delete_all(server):
    for each in server.call("ListFunctions").get("functions", ()):
        server.call("DeleteFunction", name=each["name"])
