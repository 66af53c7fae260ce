import contextlib
import os

import hypothesis
import pytest

import tensorwire as tw
from harness import Server, cpus

pytest.register_assert_rewrite("op_samples")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it when it is first imported

for name in [name for name in os.environ if name.startswith("TENSORWIRE_")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def shared_server():
    server = Server(*cpus(3))
    yield server
    server.stop()


@pytest.fixture
def server(shared_server):
    """A server with three CPU devices, which every test must leave as empty as it found it."""
    yield shared_server
    while page := shared_server.call("ListTensors").get("tensors"):
        for tensor in page:
            shared_server.call("DeleteTensor", name=tensor["name"])
    assert shared_server.memory_used() == 0


@pytest.fixture
def session(server):
    with tw.connect(server.address) as session:
        yield session


@pytest.fixture
def start_server():
    """Starts servers of the test's own, with flags."""
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            server = Server(*flags, **options)
            stack.callback(server.stop)
            return server

        yield start
