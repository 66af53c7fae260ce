"""The gRPC channel to one server, with the caller's credentials."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message

from tensorwire._session.transport.shared import SharedMemory
from tensorwire_api import errors
from tensorwire_api.wire import status
from tensorwire_api.wire.addresses import Address
from tensorwire_api.wire.channels import Credentials as Credentials
from tensorwire_api.wire.channels import File as File
from tensorwire_api.wire.channels import open_channel

_SERVICE = "/tensorwire.v1.TensorService/"


class Channel:
    """Makes calls whose messages are bytes, which lets callers frame bulk data themselves."""

    def __init__(self, address: Address, credentials: Credentials) -> None:
        self.address = address
        self.shared = SharedMemory(local=address.port is None)
        self._header = credentials.header()
        tls = credentials.tls(address.tls)
        self.encrypted = tls is not None
        self._channel = open_channel(address, tls)

    def start(self, form: str, name: str, deserializer: Any = None) -> Callable[..., Any]:
        """Starts an RPC without waiting. `form` is gRPC's word for it, such as "unary_stream"."""
        method = getattr(self._channel, form)(_SERVICE + name, response_deserializer=deserializer)
        return partial(method.future if form.endswith("unary") else method, metadata=self._header)

    def call(self, name: str, request: Message, timeout: float | None) -> bytes:
        """Make a unary call, and wait. Its failure is raised as `grpc.RpcError`."""
        reply: bytes = self.start("unary_unary", name)(
            request.SerializeToString(), timeout
        ).result()
        return reply

    def error(self, failed: grpc.RpcError) -> errors.Error:
        """The typed error of a failed call. `UnavailableError` means that the connection failed."""
        return status.from_call(failed, str(self.address))

    def close(self) -> None:
        """Cancel every call, and disconnect."""
        self._channel.close()
        self.shared.close()
