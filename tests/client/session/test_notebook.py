"""A real IPython kernel, on loopback."""

import re
import sys

import pytest
from jupyter_client import KernelManager

from support.harness import Server, clean_environment

pytestmark = pytest.mark.slow


class Notebook:
    def __init__(self, client):
        self._client = client

    def __call__(self, code):
        """Run a cell, and keep its number and its outputs."""
        self.shown = self.html = self.stdout = self.stderr = self.error = ""
        reply = self._client.execute_interactive(code, output_hook=self._take, timeout=60)
        self.number = reply["content"]["execution_count"]
        return self

    def ok(self, code):
        assert not self(code).error, self.error
        return self

    def _take(self, message):
        content = message["content"]
        if message["msg_type"] == "stream":
            setattr(self, content["name"], getattr(self, content["name"]) + content["text"])
        elif message["msg_type"] == "execute_result":
            self.shown, self.html = content["data"]["text/plain"], content["data"].get("text/html")
        elif message["msg_type"] == "error":
            self.error = f"{content['ename']}: {content['evalue']}"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder, server = tmp_path_factory.mktemp("kernel"), Server("--memory-limit", "100MiB")
    manager = KernelManager(ip="127.0.0.1", connection_file=str(folder / "connection.json"))
    manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel", "-f", "{connection_file}"]
    variables = {"TENSORWIRE_ADDRESS": server.address, "IPYTHONDIR": str(folder)}
    manager.start_kernel(env=clean_environment(**variables), cwd=folder)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(60)
        yield Notebook(client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
        server.stop()


@pytest.fixture
def cell(kernel):
    kernel.ok("import gc, tensorwire as tw; session = tw.connect(); MIB = 2**17")
    yield kernel
    kernel("session.close()")
    kernel.ok("%reset -f")


def test_an_error_names_the_cell_that_queued_the_op(cell):
    queuing = "x = tw.zeros(2)\nbad = tw.take(x, tw.asarray([7]))"
    first = cell.ok(queuing).number
    cell.ok("earlier = bad")
    again = cell.ok(queuing).number
    assert cell("earlier.numpy()").error.endswith(f"length 2 (at Cell In[{first}], line 2)")
    assert cell("bad.numpy()").error.endswith(f"(at Cell In[{again}], line 2)")
    defined = cell.ok("@tw.jit\ndef f(x):\n    return float(x)").number
    assert cell("f(x[0])").error.endswith(f"(at Cell In[{defined}], line 3)")
    timed = cell.ok("%%time\nbad = tw.take(x, tw.asarray([7]))").number
    assert cell("bad.numpy()").error.endswith(f"(at Cell In[{timed}], <timed exec>:1)")


def test_a_profile_names_cells(cell):
    number = cell.ok("with tw.profile() as p:\n    y = tw.sort(tw.ones(1000))").number
    cell.ok("p")
    assert re.search(rf"^Cell In\[{number}\], line 2 .*\n +y = tw.sort", cell.shown, re.MULTILINE)
    assert f"<td>Cell In[{number}], line 2</td>" in cell.html


def test_memory_is_a_table_of_cells_and_of_what_holds_each_array(cell):
    made = cell.ok("x = tw.ones(3 * MIB)").number
    shown = cell.ok("x[: 2 * MIB] < 1.0 * x[: 2 * MIB]").number
    _, first, second, _, advice = cell.ok("session.memory()").shown.splitlines()
    assert re.fullmatch(rf" *3.0 MiB .* x +Cell In\[{made}\], line 1 +x = tw.ones.*", first)
    assert re.match(rf"256.0 KiB .* Out\[{shown}\] +Cell In\[{shown}\], line 1", second)
    assert cell.html.count("<tr>") == 3
    assert "MIB] &lt; 1.0" in cell.html
    cell.ok(re.search("`(.*)`", advice)[1])
    assert cell.ok("session.memory().nbytes").shown == str(3 * 2**20)


def test_running_out_of_memory_points_at_a_kept_traceback_and_its_advice_works(cell):
    made = cell.ok("def train():\n    big = [tw.ones(60 * MIB)]\n    raise KeyError").number
    cell.ok("w = tw.ones(MIB)")
    assert cell("train()").error.startswith("KeyError")
    first, _, largest, second, _, advice = cell("tw.ones(60 * MIB).sum().item()").error.split("\n")
    assert first.startswith("AllocationError")
    assert first.endswith(f"(at Cell In[{cell.number}], line 1)")
    assert re.match(rf"60.0 MiB .* the traceback of the last exception +Cell In\[{made}\]", largest)
    assert re.match(r" 1.0 MiB .* w  ", second)
    assert advice.startswith("A kept traceback holds 60.0 MiB")

    cell("1 / 0")
    cell.ok("gc.collect(); train_again = tw.ones(60 * MIB).sum().item()")
    cell("train()")
    assert "A kept traceback" in cell.ok("print(session.memory())").stdout
    cell("1 / 0")
    assert "traceback" not in cell.ok("gc.collect(); print(session.memory())").stdout

    cell.ok("try:\n    train()\nexcept KeyError as e:\n    kept = e")
    assert "the traceback of kept" in cell("tw.ones(60 * MIB).sum().item()").error
    cell.ok("del kept; gc.collect(); tw.ones(60 * MIB).sum().item()")


@pytest.mark.parametrize("private", [False, True])
def test_a_cell_that_connects_again_and_again_warns(cell, private):
    cell.ok("import os; session.close(); opened = []; address = os.environ['TENSORWIRE_ADDRESS']")
    cell.ok("for _ in range(3):\n    tw.connect().close()")
    assert not cell.stderr
    cell.ok("del os.environ['TENSORWIRE_ADDRESS']" * private)
    said = [cell.ok("opened.append(tw.connect())").stderr for _ in range(3)]
    cell.ok("[each.close() for each in opened]; os.environ['TENSORWIRE_ADDRESS'] = address")
    assert said[:2] == ["", ""]
    pile = "private servers" if private else "sessions with 127.0.0.1"
    assert f"RuntimeWarning: this notebook now has 3 {pile}" in said[2]
    assert "opened.append(tw.connect())" in said[2]


def test_a_cell_can_await_and_benchmark(cell):
    cell.ok("x = await tw.asarray_async([1, 2]); await session.drain()")
    assert cell.ok("await tw.read_async(x + 1)").shown == "(array([2, 3]),)"
    cell.ok("tw.benchmark(tw.exp, x, runs=2)")
    assert re.fullmatch(r".* a call, the median of 2 .*\nclient .*, server .*\n", cell.stdout)
    assert cell.shown.startswith("<tensorwire timing: ")
