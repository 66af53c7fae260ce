"""Real server processes on loopback, and raw calls to them."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc
import psutil
import pytest
from google.protobuf import json_format, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tensorwire_api.v1 import service_pb2, service_pb2_grpc
from tensorwire_api.wire import status

ROOT = Path(__file__).resolve().parents[2]
MIB = 2**20
METHODS = service_pb2.DESCRIPTOR.services_by_name["TensorService"].methods_by_name
#: The three devices of the `server` fixture. The CUDA tests change them.
DEVICES = ["cpu:0", "cpu:1", "cpu:2"]


def on_the_double(**options):
    """A prelude after which the server has two fake GPUs. See `cupy_double`."""
    if not shutil.which("g++"):
        pytest.skip("the double of CuPy builds its kernels with g++, which is not installed")
    folder = str(ROOT / "tests")
    double = "__import__('support.cupy_double').cupy_double"
    return f"__import__('sys').path.append({folder!r})\n{double}.install(**{options})"


def cpus(count):
    return [flag for n in range(count) for flag in ("--device", f"cpu:{n}")]


def slow_sin(seconds):
    """A prelude after which `sin` takes a known time, whatever the machine."""
    return f"""
import numpy, time, tensorwire_api.ops
numpy.sin = lambda x, out, sin=numpy.sin: time.sleep({seconds}) or sin(x, out=out)
"""


def clean_environment(**added):
    return {k: v for k, v in os.environ.items() if not k.startswith("TENSORWIRE_")} | added


def eventually(condition, seconds=10):
    """Wait for a condition, and fail if it does not come to hold."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


def run_python(code, *arguments, timeout=60, **environment):
    """Run a client program of its own, and return the finished process."""
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=clean_environment(**environment),
    )


@contextlib.contextmanager
def client_process(code, **environment):
    """A client program that runs beside the test, and whose output the test reads by line."""
    command, environment = [sys.executable, "-uc", code], clean_environment(**environment)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def refusal(*flags):
    """The last words of a server that must not start with these flags."""
    command = [sys.executable, "-m", "tensorwire_server", *map(str, flags)]
    environment = clean_environment()
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, env=environment)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr.splitlines()[-1]


@contextlib.contextmanager
def typed():
    """Turn the failure of a raw call into its typed error."""
    try:
        yield
    except grpc.RpcError as failed:
        raise status.from_call(failed, "the test's server") from None


class Server:
    """A server process. `prelude` is Python that runs in it first, to inject a fault."""

    def __init__(self, *flags, prelude="", listen="127.0.0.1:0", **environment):
        flags = flags if "--device" in flags else (*flags, *cpus(1))
        code = f"{prelude}\nfrom tensorwire_server.__main__ import main\nmain()"
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-c", code, "--listen", listen, *map(str, flags)],
            stderr=self._log,
            env=clean_environment(**environment),
        )
        self.channel, self._logged = None, 0
        try:
            self.address = eventually(self._listening, 60)[1]
        except BaseException:
            self.stop()
            raise
        self.channel = grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)])
        self.stub = service_pb2_grpc.TensorServiceStub(self.channel)

    def _listening(self):
        assert self.process.poll() is None, self.log
        return re.search(r'listening on (.+?)["\n]', self.log)

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def news(self):
        """What has been logged since this was last called."""
        with open(self._log.name, "rb") as log:
            log.seek(self._logged)
            lines = log.read().rpartition(b"\n")[0]
        self._logged += len(lines)
        return lines.decode()

    @property
    def rss(self):
        return psutil.Process(self.process.pid).memory_info().rss

    @property
    def peak_rss(self):
        """The most that has been resident at once. Only Linux tells; elsewhere it is `rss`."""
        facts = Path(f"/proc/{self.process.pid}/status")
        found = facts.exists() and re.search(r"VmHWM:\s*(\d+) kB", facts.read_text())
        return int(found[1]) * 1024 if found else self.rss

    def reset_peak(self):
        with contextlib.suppress(FileNotFoundError):
            Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def call(self, method, request=None, /, **fields):
        """A unary call, with JSON in and out as in grpcurl. A failure raises its typed error."""
        message = message_factory.GetMessageClass(METHODS[method].input_type)()
        json_format.Parse(json.dumps(request or fields), message, max_recursion_depth=1000)
        with typed():
            reply = getattr(self.stub, method)(message, timeout=60)
        return json_format.MessageToDict(reply, preserving_proto_field_name=True)

    def values(self, name):
        return self.call("ReadTensor", name=name)["values"]

    def health(self):
        request = health_pb2.HealthCheckRequest()
        reply = health_pb2_grpc.HealthStub(self.channel).Check(request, timeout=30)
        return reply.ServingStatus.Name(reply.status)

    def watch_health(self):
        request = health_pb2.HealthCheckRequest()
        for reply in health_pb2_grpc.HealthStub(self.channel).Watch(request, timeout=60):
            yield reply.ServingStatus.Name(reply.status)

    def memory_used(self):
        return sum(int(each.get("memory_used", 0)) for each in self.call("ListDevices")["devices"])

    def stop(self):
        if self.channel is not None:
            self.channel.close()
        self.process.kill()
        self.process.wait()
        self._log.close()
