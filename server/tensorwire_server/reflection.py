"""Server reflection, under both of its names."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from google.protobuf import descriptor_pool
from grpc_reflection.v1alpha import reflection, reflection_pb2

from tensorwire_api.inference import inference_pb2

# The library has only v1alpha, whose messages are those of v1 on the wire.
_SERVICES = (reflection.SERVICE_NAME, "grpc.reflection.v1.ServerReflection")


class _Pools:
    """Looks in the default pool, and then in the one that the Open Inference Protocol has."""

    def __getattr__(self, method: str) -> Any:
        def find(*arguments: Any) -> Any:
            try:
                return getattr(descriptor_pool.Default(), method)(*arguments)
            except KeyError:
                return getattr(inference_pb2.DESCRIPTOR.pool, method)(*arguments)

        return find


def add_reflection(names: list[str], listener: grpc.Server) -> None:
    """Describe these services, in threads of its own, since tools leave its streams open."""
    servicer = reflection.ReflectionServicer([*names, reflection.SERVICE_NAME], _Pools())
    answer = partial(servicer.ServerReflectionInfo)
    answer.experimental_thread_pool = ThreadPoolExecutor(128, "reflection")  # type: ignore[attr-defined]
    method = grpc.stream_stream_rpc_method_handler(
        answer,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    listener.add_generic_rpc_handlers(
        [
            grpc.method_handlers_generic_handler(x, {"ServerReflectionInfo": method})
            for x in _SERVICES
        ]
    )
