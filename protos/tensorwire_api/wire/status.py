"""Errors to `google.rpc.Status` and back: the one place where either end translates them."""

from __future__ import annotations

import contextlib
import re
from typing import cast

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from tensorwire_api import errors

DOMAIN = "tensorwire"

_STATUS_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}

# What gRPC itself reports, with no ErrorInfo.
_TRANSPORT_ERRORS: dict[grpc.StatusCode, type[errors.Error]] = {
    grpc.StatusCode.RESOURCE_EXHAUSTED: errors.LimitError,
    grpc.StatusCode.DEADLINE_EXCEEDED: errors.WaitTimeoutError,
    grpc.StatusCode.UNAUTHENTICATED: errors.AuthenticationError,
}
_HTTP_STATUS = re.compile(r"(?:http2 header with status:|proxy returned response code) (\d+)")
_HTTP_HINTS = {
    "403": ", so it forbids this client or this server; if https_proxy names it, see no_proxy",
    "413": ", so it limits the size of a request; in nginx, set client_max_body_size 0",
    "502": ", so it cannot reach the server",
}


def to_status(error: errors.Error) -> status_pb2.Status:
    """The message that stands for `error`, in a trailer or in a session's reply."""
    status = status_pb2.Status(code=error.code.value[0], message=str(error))
    info = error_details_pb2.ErrorInfo(reason=error.reason, domain=DOMAIN, metadata=error.metadata)
    status.details.add().Pack(info)
    if seconds := error.metadata.get("retry_after"):
        (retry := error_details_pb2.RetryInfo()).retry_delay.FromMilliseconds(
            int(1000 * float(seconds))
        )
        status.details.add().Pack(retry)
    return status


def from_status(status: status_pb2.Status) -> errors.Error:
    """The typed error that `status` stands for."""
    name = _STATUS_NAMES.get(status.code, "UNKNOWN")
    for detail in status.details:
        info = error_details_pb2.ErrorInfo()
        if detail.Unpack(info) and info.domain == DOMAIN:
            return errors.restore(info.reason, name, status.message, info.metadata)
    return errors.restore(name, name, status.message, {})


def from_call(failed: grpc.RpcError, address: str) -> errors.Error:
    """The typed error of a failed call, whether the server or the connection ended it."""
    call = cast(grpc.Call, failed)
    # It raises if the trailers are not this status's, as when the call was cancelled as they came.
    with contextlib.suppress(ValueError):
        if (status := rpc_status.from_call(call)) is not None:
            return from_status(status)
    if call.code() in _TRANSPORT_ERRORS:
        kind = _TRANSPORT_ERRORS[call.code()]
        return kind("{address}: {cause}", address=address, cause=call.details())
    if http := _HTTP_STATUS.search(call.details() or ""):
        return errors.UnavailableError(
            "a proxy or a web server on the way to {address} answered with HTTP status "
            "{http_status}" + _HTTP_HINTS.get(http[1], ""),
            address=address,
            http_status=http[1],
        )
    # A gRPC server ends a call with trailers, never with data. When a proxy's error page arrives
    # together with its headers, gRPC may report only this, and not the status.
    if "Data frame with END_STREAM" in (call.details() or ""):
        return errors.UnavailableError(
            "a proxy or a web server on the way to {address} ended the call; see its log",
            address=address,
            http_status="",
        )
    return errors.UnavailableError(
        "no tensorwire server answers at {address}: {cause}", address=address, cause=call.details()
    )
