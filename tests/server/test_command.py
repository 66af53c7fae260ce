"""The `tensorwire-server` command."""

import click
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import tensorwire as tw
from support.harness import cpus, refusal
from tensorwire_api.wire.addresses import parse_address
from tensorwire_server.cli import serve


@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("typed", "size"),
    [
        ("8gb", 8 * 10**9),
        ("8 GiB", 8 * 2**30),
        ("1.5Mi", 3 * 2**19),
        (" 4096 ", 4096),
        ("2k", 2000),
    ],
)
def test_a_size_is_read_as_people_type_it(typed, size):
    context = serve.make_context("server", ["--quota", typed, "--device", "CUDA, cpu:01"])
    assert (context.params["quota"], context.params["device"]) == (size, ("cuda:0", "cpu:1"))


@pytest.mark.parametrize(
    ("flag", "typed", "cause"),
    [
        ("--quota", "1,5GB", "is not a size"),
        ("--memory-limit", "0", "leaves no room"),
        ("--device", "gpu0", "write cuda:N or cpu:N"),
        ("--listen", "host:99999", "a port up to 65535"),
        ("--session-grace", "nan", "from 0 to 86400"),
    ],
)
def test_a_bad_flag_names_the_cause(flag, typed, cause):
    with pytest.raises(click.BadParameter, match=cause):
        serve.make_context("server", [flag, typed])


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("grpc://GPU-box:7000/", "gpu-box:7000"),
        (" gpu-box\n", "gpu-box:50051"),
        ("dns:///gpu-box:1", "gpu-box:1"),
        (":7000", "127.0.0.1:7000"),
        ("7000", "127.0.0.1:7000"),
        ("::1", "[::1]:50051"),
        ("[::1]:7000", "[::1]:7000"),
        ("unix:///run/a.sock", "unix:/run/a.sock"),
    ],
)
def test_an_address_is_read_as_people_type_it(typed, clean):
    assert str(parse_address(typed)) == clean


@pytest.mark.parametrize("typed", ["", "a b:1", "ftp://a", "a:b", "user@a:1", "a:1/path", "unix:"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(tw.errors.InvalidValueError, match="is not an address"):
        tw.connect(typed)


def test_it_starts_with_no_writable_home(start_server, tmp_path):
    (tmp_path / "file").touch()  # no user, not even root, can make a folder inside a file
    server = start_server("--device", "", HOME=str(tmp_path / "file/home"))
    assert server.health() == "SERVING"
