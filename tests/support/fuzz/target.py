"""A server that is fed bad input, and the verdict on each answer."""

import collections
import time

import grpc
from grpc_status import rpc_status

from support.harness import METHODS, MIB, Server, cpus, eventually
from tensorwire_api import errors
from tensorwire_api.v1 import service_pb2
from tensorwire_api.wire import status

QUOTA = 32 * MIB
HANG_SECONDS = 30
# With this much work allowed, an op ends in a moment unless its declaration is far too low.
_PRELUDE = """
from tensorwire_server.backends.cpu import CpuDevice
CpuDevice.work_limit = 2**23
"""
_OVERHEAD = 128 * MIB  # libraries that load on first use, and the allocator's slack


class FaultError(Exception):
    """The server did something other than succeed or give a typed error."""


class Target:
    def __init__(self):
        self.outcomes = collections.Counter()
        self.slowest = (0.0, "")
        self.server = Server("--quota", QUOTA, *cpus(2), prelude=_PRELUDE, OPENBLAS_NUM_THREADS="1")
        self._allowed = self.server.peak_rss + QUOTA + _OVERHEAD
        self._methods = {
            name: self.server.channel.stream_stream(f"/{each.containing_service.full_name}/{name}")
            for name, each in METHODS.items()
        }

    def open(self, method, messages, timeout=HANG_SECONDS):
        """Start a call of any method with serialized messages. Its replies are serialized too."""
        return self._methods[method](messages, timeout=timeout)

    def send(self, method, *messages):
        """The replies to a whole call. Each message is bytes, or is serialized first."""
        return list(self.open(method, iter(list(map(serialized, messages)))))

    def judge(self, description, attempt):
        """Count how one input ends, or raise `FaultError`."""
        started = time.monotonic()
        try:
            attempt()
            outcome = "OK"
        except errors.Error as error:
            outcome = error.reason
        except grpc.RpcError as failed:
            found = rpc_status.from_call(failed)
            if found is None:
                raise self._fault(f"a bare {failed.code().name}", description) from None
            outcome = status.from_status(found).reason
        self.slowest = max(self.slowest, (time.monotonic() - started, description))
        # The log also has the unforeseen errors that were stored in a tensor and never read.
        if outcome == "OTHER" or "Traceback" in self.server.news():
            raise self._fault("an unforeseen error", description)
        if (peak := self.server.peak_rss) > self._allowed:
            raise self._fault(f"a peak of {peak // MIB} MiB", description)
        self.outcomes[outcome] += 1

    def delete_names(self):
        request = service_pb2.ListTensorsRequest()
        while page := self.server.stub.ListTensors(request).tensors:
            for tensor in page:
                self.server.stub.DeleteTensor(service_pb2.DeleteTensorRequest(name=tensor.name))

    def require_empty(self):
        self.delete_names()
        eventually(lambda: self.server.memory_used() == 0)

    def _fault(self, what, description):
        ended = self.server.process.poll()
        ending = "" if ended is None else f"; the server exited with {ended}"
        return FaultError(f"{what}{ending}, from {description[:3000]}\n{self.server.log[-3000:]}")


def serialized(message):
    return message if isinstance(message, bytes) else message.SerializeToString(deterministic=True)
