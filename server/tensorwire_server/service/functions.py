"""CallFunction, ListFunctions and DeleteFunction."""

from __future__ import annotations

import base64
import math
import time
from contextlib import ExitStack
from typing import Any

import numpy as np
from google.protobuf.struct_pb2 import Value as Json

from tensorwire_api import dtypes, errors, limits
from tensorwire_api.schema.argtypes import as_shape
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_server.memory.storage import Handle
from tensorwire_server.runtime import Engine
from tensorwire_server.service import json_values
from tensorwire_server.service.calls import Rpc
from tensorwire_server.service.pages import page_of
from tensorwire_server.serving import catalog
from tensorwire_server.serving.function import Published, Value
from tensorwire_server.serving.signature import Signature
from tensorwire_server.sessions.messages import describe_named
from tensorwire_server.sessions.names import Names, Versions, require_valid, versions_in

_KEYS = {"values", "data", "shape", "dtype"}
_NAME_IT = "name it in `outputs`, and use the streaming RPC Download"


class Functions:
    """A method for each of the three RPCs."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, engine.lock

    def call(self, rpc: Rpc, request: pb.CallFunctionRequest) -> pb.CallFunctionResponse:
        """CallFunction."""
        with rpc.identity.functions.calling(request.name) as function:
            signature, given, began = function.signature, request.args.fields, time.monotonic()
            signature.require_arguments(given)
            signature.require_results(request.outputs)
            require_valid([*request.outputs.values()])
            arguments = [_read(signature, name, given[name]) for name in signature.parameters]
            reply, versions = pb.CallFunctionResponse(), versions_in(request)
            try:
                if request.outputs or versions or any(isinstance(x, str) for x in arguments):
                    with self._lock:
                        self._call_with_names(
                            rpc.identity.names, versions, function, arguments, request, reply
                        )
                else:
                    _run(function, arguments, request, reply)
            finally:
                rpc.identity.usage.worked(1, time.monotonic() - began)
            return reply

    def _call_with_names(
        self,
        names: Names,
        versions: Versions,
        function: Published,
        arguments: list[Any],
        request: pb.CallFunctionRequest,
        reply: pb.CallFunctionResponse,
    ) -> None:
        signature, used = function.signature, [x for x in arguments if isinstance(x, str)]
        outputs = [request.outputs[name] for name in signature.results if name in request.outputs]
        with names.reserved([*used, *versions], outputs), ExitStack() as stack:
            names.require_versions(versions)
            for place, name in enumerate(signature.parameters):
                if isinstance(arguments[place], str):
                    with signature.reading(name) as spec:
                        arguments[place] = x = names.find(arguments[place]).another()
                        stack.callback(x.storage.drop)
                        if x.storage.failure is not None:
                            raise x.storage.failure.as_inherited()
                        signature.require_fit(spec, x.spec.dtype, x.spec.shape)
            names.require_free(outputs, request.replace, versions)
            kept: dict[str, Handle] = {}
            stack.callback(_drop_all, kept)
            self._lock.outside(_run, function, arguments, request, reply, kept)
            names.bind(
                outputs, [each.another() for each in kept.values()], request.replace, versions
            )
            for name, output in zip(kept, outputs, strict=True):
                reply.results[name].CopyFrom(describe_named(output, names.find(output)))

    def list_functions(
        self, rpc: Rpc, request: pb.ListFunctionsRequest
    ) -> pb.ListFunctionsResponse:
        """ListFunctions."""
        rpc.identity.functions.await_loading()
        functions = rpc.identity.functions.functions.copy()
        names, token = page_of(functions, request)
        reply, size = pb.ListFunctionsResponse(next_page_token=token), 0
        for name in names:
            size += (described := catalog.describe(functions[name])).ByteSize() + 8
            if size > limits.REPLY_BYTES.value - 2 * limits.KIB and reply.functions:
                reply.next_page_token = reply.functions[-1].name
                break
            reply.functions.append(described)
        return reply

    def delete(self, rpc: Rpc, request: pb.DeleteFunctionRequest) -> pb.DeleteFunctionResponse:
        """DeleteFunction."""
        rpc.identity.functions.await_loading()
        rpc.identity.functions.delete(request.name)
        return pb.DeleteFunctionResponse()


def _drop_all(kept: dict[str, Handle]) -> None:
    for each in kept.values():
        each.storage.drop()


def _run(
    function: Published,
    arguments: list[Value],
    request: pb.CallFunctionRequest,
    reply: pb.CallFunctionResponse,
    kept: Any = None,
) -> None:
    """Put the inline results in the reply, and the others in `kept`. This needs no lock."""
    signature = function.signature
    rows = signature.rows_in([(x.spec if isinstance(x, Handle) else x).shape for x in arguments])
    inline = (spec for name, spec in signature.results.items() if name not in request.outputs)
    least = sum(json_values.least_bytes(signature.shape_of(x, rows), x.dtype) for x in inline)
    limits.REPLY_BYTES.check(least, _NAME_IT)
    results = dict(
        zip(signature.results, function.call(arguments, rows, request.outputs), strict=True)
    )
    if request.outputs:
        kept.update((name, x) for name, x in results.items() if isinstance(x, Handle))
    for name, x in results.items():
        if isinstance(x, np.ndarray):
            tensor = reply.results[name]
            tensor.dtype, tensor.shape[:] = dtypes.name(x.dtype), x.shape
            json_values.write_array(tensor.values, x)
    limits.REPLY_BYTES.check(reply.ByteSize(), _NAME_IT)


def _read(signature: Signature, name: str, given: Json) -> Any:
    """An inline argument as an array that fits its parameter, or else a tensor's name."""
    if given.HasField("string_value") and json_values.number_in(given.string_value) is None:
        return given.string_value
    with signature.reading(name) as spec:
        fields: Any = given.struct_value.fields
        if not given.HasField("struct_value") or (fields and {*fields} <= {"re", "im"}):
            fields = {"values": given}
        if {*fields} - _KEYS or ("values" in fields) == ("data" in fields):
            raise errors.InvalidValueError(
                'write a tensor\'s name, {"values": [...]}, or {"data": BASE64, "shape": [...]}'
            )
        dtype = dtypes.as_dtype(fields["dtype"].string_value) if "dtype" in fields else spec.dtype
        shape = _shape(fields["shape"]) if "shape" in fields else None
        if "values" in fields:
            array = json_values.to_array(fields["values"], dtype)
            array = array.reshape(json_values.fit(array.shape, shape or ()))
        else:
            array = _decoded(fields["data"], Tensor(spec.shape if shape is None else shape, dtype))
        if array.shape == (0,) and signature.batched:  # an empty list cannot show a row's shape
            array = array.reshape(signature.shape_of(spec, 0))
        signature.require_fit(spec, array.dtype, array.shape)
        return array


def _shape(given: Json) -> Ints:
    """Its lengths may be strings, since that is how a reply's JSON has them."""
    lengths = json_values.to_array(given, dtypes.int64)
    if lengths.ndim != 1:
        raise errors.InvalidValueError("`shape` is a list of lengths")
    limits.DIMENSIONS.check(len(lengths))
    return as_shape(tuple(lengths.tolist()))


def _decoded(given: Json, spec: Tensor) -> Any:
    try:
        text = given.string_value if given.HasField("string_value") else "?"
        text = "".join(text.split()).rstrip("=")  # protobuf's JSON takes these forms too
        data = base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
    except ValueError:
        raise errors.InvalidValueError("`data` is not base64") from None
    return array_in(data, spec.shape, spec.dtype)


def array_in(data: bytes, shape: Ints, dtype: dtypes.DType) -> Any:
    """The array that has exactly these bytes."""
    if len(data) != (expected := math.prod(shape) * dtype.itemsize):
        raise errors.ShapeError(
            "shape {shape} of {dtype} takes {expected} bytes, but {given} were given",
            shape=shape,
            dtype=dtype,
            expected=expected,
            given=len(data),
        )
    return np.ndarray(shape, dtype, data)
