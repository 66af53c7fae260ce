"""The `tensorwire-server` command."""

import subprocess
import sys

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import tensorwire as tw
from harness import clean_environment, cpus


def refusal(*flags):
    command = [sys.executable, "-m", "tensorwire_server", *map(str, flags)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=60, env=clean_environment()
    )
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize("kind", ["127.0.0.1", "localhost", "unix"])
def test_a_second_server_on_one_address_exits_and_names_it(start_server, tmp_path_factory, kind):
    socket = tmp_path_factory.mktemp("s") / "a b%"
    first = start_server(listen=f"unix:{socket}" if kind == "unix" else "127.0.0.1:0")
    address = first.address.replace("127.0.0.1", kind)
    assert refusal("--listen", address, *cpus(1)) == (
        f"Error: cannot listen on {address}: Address already in use"
    )
    with tw.connect(address):
        assert int(tw.ones(())) == 1


def test_it_logs_its_devices_and_why_it_found_no_gpu(start_server):
    hide_cupy = "import sys; sys.modules['cupy'] = None"
    log = start_server("--device", "", prelude=hide_cupy).log
    assert "found no GPU, so this server computes on the CPU: CuPy is not installed" in log
    assert "device cpu:0" in log


def test_asking_for_a_gpu_that_is_not_there_is_an_error():
    assert "cannot use cuda:99: " in refusal("--device", "cuda:99", "--listen", "127.0.0.1:0")


def test_flags_come_from_the_environment_too(start_server):
    server = start_server(TENSORWIRE_MEMORY_LIMIT="1 MiB")
    assert server.call("ListDevices")["devices"][0]["memory_total"] == str(2**20)


@pytest.mark.parametrize("service", ["", "tensorwire.v1.TensorService"])
def test_health_is_serving(server, service):
    reply = health_pb2_grpc.HealthStub(server.channel).Check(
        health_pb2.HealthCheckRequest(service=service)
    )
    assert reply.status == reply.SERVING
