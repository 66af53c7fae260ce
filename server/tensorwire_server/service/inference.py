"""`inference.GRPCInferenceService`: the Open Inference Protocol, whose models are our functions."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from importlib import metadata
from typing import Any

import grpc
import numpy as np

from tensorwire_api import dtypes, errors, limits
from tensorwire_api.inference import inference_pb2 as pb
from tensorwire_api.schema.argtypes import as_shape
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.service.calls import Calls, Rpc
from tensorwire_server.service.functions import array_in
from tensorwire_server.serving.signature import Signature

SERVICE = pb.DESCRIPTOR.services_by_name["GRPCInferenceService"]
REPLY_BYTES = limits.Limit("bytes of the results of ModelInfer", 64 * limits.MIB)

_NAME, _VERSION = "tensorwire", "1"
#: Each dtype's name in the protocol, and the field for its typed contents if it has one.
_TYPES = {
    dtypes.bool_: ("BOOL", "bool_contents"),
    dtypes.int8: ("INT8", "int_contents"),
    dtypes.int16: ("INT16", "int_contents"),
    dtypes.int32: ("INT32", "int_contents"),
    dtypes.int64: ("INT64", "int64_contents"),
    dtypes.uint8: ("UINT8", "uint_contents"),
    dtypes.uint16: ("UINT16", "uint_contents"),
    dtypes.uint32: ("UINT32", "uint_contents"),
    dtypes.uint64: ("UINT64", "uint64_contents"),
    dtypes.float16: ("FP16", ""),
    dtypes.bfloat16: ("BF16", ""),
    dtypes.float32: ("FP32", "fp32_contents"),
    dtypes.float64: ("FP64", "fp64_contents"),
}
# Triton's extensions. Ignoring one would give the caller something other than it asked for.
_EXTENSIONS = ("shared_memory_region", "classification")


def handler(calls: Calls, is_ready: Callable[[], bool]) -> grpc.GenericRpcHandler:
    """Every RPC of the service. The two probes are, like health, open to anyone at any load."""

    def probe(reply: Callable[[], Any]) -> Any:
        return grpc.unary_unary_rpc_method_handler(lambda *_: reply().SerializeToString())

    def model_ready(rpc: Rpc, request: pb.ModelReadyRequest) -> pb.ModelReadyResponse:
        known = request.name in rpc.identity.functions.functions
        return pb.ModelReadyResponse(ready=known and request.version in ("", _VERSION))

    def server_metadata(rpc: Rpc, request: object) -> pb.ServerMetadataResponse:
        return pb.ServerMetadataResponse(name=_NAME, version=metadata.version("tensorwire"))

    methods: dict[str, Any] = {
        "ModelReady": model_ready,
        "ServerMetadata": server_metadata,
        "ModelMetadata": _model_metadata,
        "ModelInfer": _infer,
    }
    handlers = {
        name: calls.handler(SERVICE.methods_by_name[name], x) for name, x in methods.items()
    }
    handlers["ServerLive"] = probe(lambda: pb.ServerLiveResponse(live=True))
    handlers["ServerReady"] = probe(lambda: pb.ServerReadyResponse(ready=is_ready()))
    return grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)


def _require_version(name: str, version: str) -> None:
    if version not in ("", _VERSION):
        message = "the function '{name}' has no version '{version}'; its only one is 1"
        raise errors.missing("function", message, name=name, version=version)


def _datatype(name: str, spec: Tensor) -> str:
    if spec.dtype not in _TYPES:
        raise errors.DTypeError(
            "'{parameter}' is {dtype}, which this protocol lacks; use CallFunction",
            parameter=name,
            dtype=spec.dtype,
        )
    return _TYPES[spec.dtype][0]


def _model_metadata(rpc: Rpc, request: pb.ModelMetadataRequest) -> pb.ModelMetadataResponse:
    signature = rpc.identity.functions.find(request.name).signature
    _require_version(request.name, request.version)
    reply = pb.ModelMetadataResponse(name=request.name, versions=[_VERSION], platform=_NAME)
    for field, tensors in (reply.inputs, signature.parameters), (reply.outputs, signature.results):
        for name, spec in tensors.items():
            field.add(name=name, datatype=_datatype(name, spec), shape=signature.shape_of(spec))
    return reply


def _infer(rpc: Rpc, request: pb.ModelInferRequest) -> pb.ModelInferResponse:
    with rpc.identity.functions.calling(request.model_name) as function:
        signature, began = function.signature, time.monotonic()
        _require_version(request.model_name, request.model_version)
        limits.PUBLISHED_TENSORS.check(max(len(request.inputs), len(request.outputs)))
        arguments = _arguments(signature, request)
        rows = signature.rows_in([each.shape for each in arguments])
        asked = [each.name for each in request.outputs] or [*signature.results]
        signature.require_results(asked)
        for each in request.outputs:
            _require_no_extension(each)
        datatypes = [_datatype(name, signature.results[name]) for name in asked]
        specs = [signature.results[name] for name in ({*signature.results} - {*asked})]
        specs += (signature.results[name] for name in asked)
        REPLY_BYTES.check(
            sum(math.prod(signature.shape_of(x, rows)) * x.dtype.itemsize for x in specs)
        )
        try:
            results: Any = dict(
                zip(signature.results, function.call(arguments, rows, ()), strict=True)
            )
        finally:
            rpc.identity.usage.worked(1, time.monotonic() - began)
        reply = pb.ModelInferResponse(
            model_name=signature.name, model_version=_VERSION, id=request.id
        )
        typed = request.inputs and not request.raw_input_contents
        typed = typed and all(_TYPES[results[name].dtype][1] for name in asked)
        for name, datatype in zip(asked, datatypes, strict=True):
            array = results[name]
            output = reply.outputs.add(name=name, datatype=datatype, shape=array.shape)
            if typed:
                getattr(output.contents, _TYPES[array.dtype][1]).extend(array.ravel().tolist())
            else:
                reply.raw_output_contents.append(array.tobytes())
        return reply


def _require_no_extension(tensor: Any) -> None:
    for name in (each for each in _EXTENSIONS if each in tensor.parameters):
        message = (
            "'{parameter}' asks for {extension}, an extension of Triton's that this server lacks"
        )
        raise errors.InvalidValueError(message, parameter=tensor.name, extension=name)


def _arguments(signature: Signature, request: pb.ModelInferRequest) -> list[Any]:
    places = {each.name: place for place, each in enumerate(request.inputs)}
    signature.require_arguments(places)
    raw, arguments = request.raw_input_contents, []
    for name in signature.parameters:
        given = request.inputs[places[name]]
        with signature.reading(name) as spec:
            if (
                len(places) < len(request.inputs)
                and sum(x.name == name for x in request.inputs) > 1
            ):
                raise errors.SignatureError("it is given twice")
            _require_no_extension(given)
            if given.datatype != (datatype := _datatype(name, spec)):
                message = "its datatype is '{dtype}', and must be {expected}"
                raise errors.DTypeError(message, dtype=given.datatype, expected=datatype)
            limits.DIMENSIONS.check(len(given.shape))
            stated = Tensor(as_shape(tuple(given.shape)), spec.dtype)
            signature.require_fit(spec, spec.dtype, stated.shape)
            if not raw:
                arguments.append(_typed(given.contents, stated))
            elif len(raw) != len(request.inputs) or given.contents.ListFields():
                raise errors.InvalidValueError("give raw contents for every input, or typed ones")
            else:
                arguments.append(array_in(raw[places[name]], stated.shape, spec.dtype))
    return arguments


def _typed(contents: pb.InferTensorContents, spec: Tensor) -> Any:
    field = _TYPES[spec.dtype][1]
    if any(each.name != field for each, _ in contents.ListFields()) or (spec.size and not field):
        message = "its elements belong in {field}"
        raise errors.DTypeError(message, field=field or "raw_input_contents")
    elements = getattr(contents, field) if field else ()
    if len(elements) != spec.size:
        message = "it has {given} elements, and shape {shape} takes {expected}"
        raise errors.ShapeError(message, given=len(elements), shape=spec.shape, expected=spec.size)
    try:
        return np.fromiter(elements, spec.dtype, spec.size).reshape(spec.shape)
    except OverflowError as error:
        raise errors.IntegerOverflowError("{cause}", cause=error) from None
