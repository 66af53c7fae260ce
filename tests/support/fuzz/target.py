"""A server that is fed bad input, and the verdict on each answer."""

import collections
import re
import tempfile
import time
from pathlib import Path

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
    """A server with a data folder, on a unix socket, where it offers shared memory."""

    def __init__(self, prelude="", allowance=0):
        """`allowance` is the bytes that the prelude may take."""
        self.outcomes = collections.Counter()
        self.reached = collections.Counter()  # how often inputs got as far as they are meant to
        self.slowest = (0.0, "")
        self._folder = tempfile.TemporaryDirectory()  # pytest's paths can be too long for a socket
        self.data = Path(self._folder.name, "data")
        self.data.mkdir()
        self.server = Server(
            *("--quota", QUOTA, "--data-dir", self.data, *cpus(2)),
            prelude=_PRELUDE + prelude,
            listen=f"unix:{self._folder.name}/socket",
            OPENBLAS_NUM_THREADS="1",
        )
        self._allowed = self.server.peak_rss + QUOTA + _OVERHEAD + allowance
        self._methods = {
            name: self.server.channel.stream_stream(f"/{each.containing_service.full_name}/{name}")
            for name, each in METHODS.items()
        }

    def stop(self):
        self.server.stop()
        self._folder.cleanup()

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
        except AssertionError as error:
            raise self._fault(f"a wrong success ({error})", description) from None
        except grpc.RpcError as failed:
            found = rpc_status.from_call(failed)
            if found is None:
                raise self._fault(f"a bare {failed.code().name}", description) from None
            outcome = status.from_status(found).reason
        self.slowest = max(self.slowest, (time.monotonic() - started, description))
        news = self.server.news()
        self.reached.update("replays" for _ in re.finditer("replayed [1-9]", news))  # see HASTY
        self.reached["native runs"] += "ran natively" in news  # see `fences`
        # The log also has the unforeseen errors that were stored in a tensor and never read.
        if outcome == "OTHER" or "Traceback" in news:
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
