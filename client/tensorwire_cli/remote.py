"""The calls that the command makes. None opens a session, and nothing here starts a server."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tensorwire_api import errors
from tensorwire_api.paths import is_text
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.v1 import service_pb2_grpc, tensor_pb2
from tensorwire_api.wire import status
from tensorwire_api.wire.addresses import Address
from tensorwire_api.wire.channels import Credentials, open_channel, with_tls_hint


def as_text(argument: str) -> str:
    """An argument of the command line, unless it has control characters or is not UTF-8."""
    if not is_text(argument):
        raise errors.InvalidValueError("'{value}' is not printable", value=argument)
    return argument


class Remote:
    """A server, and how to reach it."""

    def __init__(self, address: Address, credentials: Credentials, timeout: float) -> None:
        self.address, self._timeout = address, timeout
        try:
            self._header, tls = credentials.header(), credentials.tls(address.tls)
        except errors.InvalidValueError as error:  # worded for `connect` and its arguments
            text = re.sub(r"\btls_", "--tls-", str(error).removeprefix("connect: "))
            raise errors.InvalidValueError(text) from None
        self._encrypted = tls is not None
        self._channel = open_channel(address, tls)
        self._stub: Any = service_pb2_grpc.TensorServiceStub(self._channel)  # type: ignore[no-untyped-call]

    def health(self) -> str:
        """SERVING, or another status of `grpc.health.v1`. It needs no token, and sends none."""
        check = health_pb2_grpc.HealthStub(self._channel).Check
        with self._typed():
            reply = check(health_pb2.HealthCheckRequest(), timeout=self._timeout)
        names = {number: name for name, number in reply.ServingStatus.items()}
        return str(names.get(reply.status, "UNKNOWN"))

    def devices(self) -> list[tensor_pb2.Device]:
        """With the default first."""
        return list(self._call("ListDevices", pb.ListDevicesRequest()).devices)

    def ops(self) -> list[tensor_pb2.Op]:
        """By name."""
        return list(self._call("ListOps", pb.ListOpsRequest()).ops)

    def tensors(self) -> Iterator[tensor_pb2.Tensor]:
        """The caller's named tensors, by name."""
        for page in self._pages("ListTensors", pb.ListTensorsRequest()):
            yield from page.tensors

    def files(self) -> Iterator[pb.File]:
        """The caller's own files, by path."""
        for page in self._pages("ListFiles", pb.ListFilesRequest()):
            yield from page.files

    def delete_tensor(self, name: str) -> None:
        """Remove one of the caller's names."""
        self._call("DeleteTensor", pb.DeleteTensorRequest(name=as_text(name)))

    def delete_all_tensors(self, identity: str) -> int:
        """Remove all of an identity's names, by default the caller's, and count them."""
        request = pb.DeleteAllTensorsRequest(identity=as_text(identity))
        return int(self._call("DeleteAllTensors", request).deleted)

    def delete_file(self, path: str) -> None:
        """Remove one of the caller's files."""
        self._call("DeleteFile", pb.DeleteFileRequest(path=as_text(path)))

    def functions(self) -> Iterator[tensor_pb2.Function]:
        """The caller's published functions, by name."""
        for page in self._pages("ListFunctions", pb.ListFunctionsRequest()):
            yield from page.functions

    def call_function(self, request: pb.CallFunctionRequest) -> pb.CallFunctionResponse:
        """Call one of them."""
        reply: pb.CallFunctionResponse = self._call("CallFunction", request)
        return reply

    def delete_function(self, name: str) -> None:
        """Remove one of them."""
        self._call("DeleteFunction", pb.DeleteFunctionRequest(name=as_text(name)))

    def end_session(self, number: int) -> None:
        """Close a session, by the number that `usage` gives it."""
        self._call("EndSession", pb.EndSessionRequest(number=number))

    def usage(self) -> pb.GetUsageResponse:
        """Who is using the server, as far as the caller may see."""
        reply: pb.GetUsageResponse = self._call("GetUsage", pb.GetUsageRequest())
        return reply

    def _pages(self, method: str, request: Any) -> Iterator[Any]:
        while True:
            yield (page := self._call(method, request))
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def _call(self, method: str, request: object) -> Any:
        with self._typed():
            return getattr(self._stub, method)(
                request, metadata=self._header, timeout=self._timeout
            )

    @contextlib.contextmanager
    def _typed(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failed:
            raise self._explain(failed) from None

    def _explain(self, failed: grpc.RpcError) -> errors.Error:
        error = status.from_call(failed, str(self.address))
        if failed.code() is grpc.StatusCode.UNIMPLEMENTED:
            return errors.PreconditionError(
                "{address} does not have this call: it is a port for health alone, an older "
                "server, or another service",
                address=self.address,
            )
        if isinstance(error, errors.WaitTimeoutError):
            text = "{address} did not answer within {timeout} s; --timeout gives it longer"
            return errors.WaitTimeoutError(text, address=self.address, timeout=f"{self._timeout:g}")
        if isinstance(error, errors.AuthenticationError):
            return errors.AuthenticationError(str(error).replace("token= to connect", "--token"))
        if isinstance(error, errors.UnavailableError) and "retry_after" not in error.metadata:
            hint = "check --tls-ca and --tls-cert"
            hint = hint if self._encrypted else "if it uses TLS, pass --tls-ca"
            return with_tls_hint(error, self.address, hint)
        return error
