import contextlib
import os
import signal

import pytest

import tensorwire as tw
from support.gates import Gate
from support.harness import DEVICES, Server, cpus, eventually, on_the_double
from support.serving import delete_all
from tensorwire._session.defaults import OPEN

pytest.register_assert_rewrite(
    "support.fusion", "support.op_samples", "support.oracles", "support.programs"
)
with contextlib.suppress(ModuleNotFoundError):  # `make gpu-check` does without it
    import hypothesis

    hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    hypothesis.settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it when it is first imported

for name in [name for name in os.environ if name.startswith("TENSORWIRE_")]:
    del os.environ[name]


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run the CUDA tests on real GPUs")
    parser.addoption("--shard", default="1/1", metavar="K/N", help="run every Nth test from Kth")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    first, step = map(int, config.getoption("shard").split("/"))
    items[:] = items[first - 1 :: step]


@pytest.fixture(scope="session")
def start_cuda_server(pytestconfig):
    """Starts a server on the double of CuPy, or with --gpu on CuPy itself."""
    pytest.importorskip("cupy")
    prelude = "" if pytestconfig.getoption("gpu") else on_the_double()

    @contextlib.contextmanager
    def start(*flags):
        server = Server(*flags, prelude=prelude)
        try:
            yield server
        finally:
            server.stop()

    return start


@pytest.fixture(scope="session")
def cuda_devices(pytestconfig):
    gpus = pytest.importorskip("cupy").cuda.runtime.getDeviceCount
    lone = pytestconfig.getoption("gpu") and gpus() == 1
    return ["cuda:0", "cpu:1" if lone else "cuda:1", "cpu:0"]


@pytest.fixture(scope="session")
def cuda_server(start_cuda_server, cuda_devices):
    with start_cuda_server("--device", ",".join(cuda_devices)) as server:
        yield server


@pytest.fixture
def on_cuda(cuda_server, cuda_devices):
    """The `server` of a test that is marked `cuda`."""
    before, DEVICES[:] = DEVICES.copy(), cuda_devices
    logged = len(cuda_server.log)
    yield cuda_server
    print(cuda_server.log[logged:])  # which pytest shows if the test failed
    DEVICES[:] = before


@pytest.fixture(scope="session")
def shared_server():
    server = Server(*cpus(3))
    yield server
    server.stop()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def backend(request):
    """Runs a test twice: with the CPU's `server`, and with CUDA's."""
    return request.param


@pytest.fixture
def server(request):
    """A server with three devices, which every test must leave as empty as it found it."""
    cuda = request.node.get_closest_marker("cuda")
    shared_server = request.getfixturevalue("on_cuda" if cuda else "shared_server")
    yield shared_server
    delete_all(shared_server)
    while page := shared_server.call("ListTensors").get("tensors"):
        for tensor in page:
            shared_server.call("DeleteTensor", name=tensor["name"])
    assert shared_server.memory_used() == 0


@pytest.fixture
def session(server):
    with tw.connect(server.address) as session:
        yield session


@pytest.fixture
def implicit(server, monkeypatch):
    """Lets ops open a session from `TENSORWIRE_ADDRESS`, and closes that afterwards."""
    monkeypatch.setenv("TENSORWIRE_ADDRESS", server.address)
    yield
    for session in OPEN.copy():
        session._leave()


@pytest.fixture
def start_server():
    """Starts servers of the test's own, with flags."""
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            server = Server(*flags, **options)
            stack.callback(server.stop)
            return server

        yield start


@pytest.fixture(scope="session")
def gated_server(tmp_path_factory):
    gate = Gate(folder := tmp_path_factory.mktemp("gated"))
    server = Server("--data-dir", folder, *cpus(2), prelude=gate.prelude)
    server.gate = gate
    yield server
    server.stop()


@pytest.fixture
def gated(gated_server):
    """A server with a `gate`, which every test must leave as empty as it found it."""
    yield gated_server
    gated_server.call("DeleteAllTensors")
    delete_all(gated_server)
    eventually(lambda: gated_server.memory_used() == 0)
    assert "unforeseen" not in gated_server.news()
