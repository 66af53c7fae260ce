"""The gRPC channel to one server."""

from __future__ import annotations

from typing import Any

import grpc

from tensorwire_api import errors, limits, status
from tensorwire_api.addresses import Address

_SERVICE = "/tensorwire.v1.TensorService/"


class Channel:
    """Makes calls whose messages are bytes, which lets callers frame bulk data themselves."""

    def __init__(self, address: Address) -> None:
        self.address = address
        options = {
            "grpc.max_receive_message_length": limits.REQUEST_BYTES.value,
            "grpc.use_local_subchannel_pool": 1,  # a connection, and a back-off, of its own
            "grpc.initial_reconnect_backoff_ms": 100,
            "grpc.max_reconnect_backoff_ms": 1000,
            "grpc.enable_retries": 0,  # which would buffer what is sent
            "grpc.enable_http_proxy": int(not address.is_local),
        }
        self._channel = grpc.insecure_channel(address.target, [*options.items()])

    def method(self, form: str, name: str) -> Any:
        """An RPC of the service. `form` is gRPC's word for it, such as "unary_stream"."""
        return getattr(self._channel, form)(_SERVICE + name)

    def error(self, failed: grpc.RpcError) -> errors.Error:
        """The typed error of a failed call. `UnavailableError` means that the connection failed."""
        return status.from_call(failed, str(self.address))

    def close(self) -> None:
        """Cancel every call, and disconnect."""
        self._channel.close()
