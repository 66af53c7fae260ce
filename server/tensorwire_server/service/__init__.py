"""`tensorwire.v1.TensorService`: from gRPC calls to sessions, names and the executor."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import grpc

from tensorwire_api.v1 import service_pb2
from tensorwire_server.runtime import Engine
from tensorwire_server.service import stored
from tensorwire_server.service.calls import Calls
from tensorwire_server.service.functions import Functions
from tensorwire_server.service.named import Named
from tensorwire_server.service.named_files import NamedFiles
from tensorwire_server.service.operators import Interventions
from tensorwire_server.service.stream import Streams
from tensorwire_server.service.transfers import Transfers
from tensorwire_server.service.usage import Reports
from tensorwire_server.sessions.registry import Registry

SERVICE = service_pb2.DESCRIPTOR.services_by_name["TensorService"]


def handler(
    engine: Engine, registry: Registry, calls: Calls, operators: Collection[str], quota: int | None
) -> grpc.GenericRpcHandler:
    """Every RPC of the service."""
    named, files, transfers = Named(engine), NamedFiles(engine), Transfers(engine, registry)
    streams, reports = Streams(engine, registry), Reports(engine, registry, operators, quota)
    interventions, functions = Interventions(engine, registry, operators), Functions(engine)
    methods: dict[str, Any] = {
        "CreateTensor": named.create,
        "ReshapeTensor": named.reshape,
        "SyncTensor": named.sync,
        "ReleaseCopy": named.release,
        "RunOp": named.run_op,
        "ReadTensor": named.read,
        "GetTensor": named.get,
        "DeleteTensor": named.delete,
        "ListTensors": named.list_tensors,
        "ListOps": named.list_ops,
        "ListDevices": named.list_devices,
        "GetUsage": reports.get,
        "DeleteAllTensors": interventions.delete_all,
        "ListFiles": stored.list_files,
        "DeleteFile": stored.delete_file,
        "LoadFile": files.load,
        "SaveFile": files.save,
        "CallFunction": functions.call,
        "ListFunctions": functions.list_functions,
        "DeleteFunction": functions.delete,
        "Upload": transfers.upload,
        "Download": transfers.download,
        "SharedTransfer": transfers.shared,
        "Session": streams.session,
        "CloseSession": streams.close,
        "CancelSession": streams.cancel,
        "ReportQueue": streams.report_queue,
        "EndSession": interventions.end_session,
    }
    handlers = {each.name: calls.handler(each, methods[each.name]) for each in SERVICE.methods}
    return grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)
