"""The `tensorwire` command."""

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import signal
import socket
import struct
import subprocess
import sys
import termios

import click
import pytest
from rich.console import Console

import tensorwire as tw
from support.harness import MIB, Server, clean_environment, cpus, eventually, run_python
from support.watching import (
    BOB,
    BOB_TOKEN,
    ROOT_TOKEN,
    Authority,
    command,
    command_line,
    team_flags,
)
from tensorwire_api.ops import OPS
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.v1 import tensor_pb2
from tensorwire_cli import listings, options
from tensorwire_cli.commands import tensorwire
from tensorwire_cli.tables import duration, size
from tensorwire_cli.top import Overview


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """A server whose one slot for a session is bob's, who holds 2 MiB and has named some of it."""
    flags = *team_flags(tmp_path_factory.mktemp("team")), "--max-sessions", "1", *cpus(2)
    server = Server(*flags, "--health-listen", "127.0.0.1:0")
    with tw.connect(server.address, token=BOB_TOKEN):
        x = tw.ones((512, 1024), dtype="bfloat16").sync("cpu:1")
        x[0] = 2
        tw.publish("run/é", x)
        yield server
    server.stop()


@pytest.fixture
def bob(team):
    return {"TENSORWIRE_ADDRESS": team.address, "TENSORWIRE_TOKEN": BOB_TOKEN}


@pytest.fixture
def silent():
    """A listener that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield listener


def address_of(listener):
    return f"127.0.0.1:{listener.getsockname()[1]}"


def output(*arguments, **environment):
    code, out, err = command(*arguments, **environment)
    assert (code, err) == (0, "")
    return out


def failure(*arguments, **environment):
    """The exit code and the one line of a command that fails."""
    code, out, err = command(*arguments, **environment)
    assert (out, err[:7], err.count("\n")) == ("", "Error: ", 1)
    return code, err[7:-1]


def test_ls_in_a_pipe_is_a_plain_line_a_tensor_whatever_the_width(bob):
    assert output("ls", COLUMNS=20, FORCE_COLOR=1, **bob).splitlines() == [
        "NAME   DTYPE     SHAPE           SIZE  DEVICE  COPIES",
        "run/é  bfloat16  (512, 1024)  1.0 MiB  cpu:1   cpu:0(stale),cpu:1",
    ]


def test_json_has_numbers_and_every_field(bob):
    first, second = json.loads(output("devices", "--json", **bob))
    assert (first["name"], second["name"], second["memory_used"]) == ("cpu:0", "cpu:1", MIB)
    assert (first["ecc"], first["memory_cached"], first["board_group"]) == (False, 0, None)


def test_top_in_a_pipe_reports_once_and_shows_an_operator_who_holds_what(team):
    shown = output("--token", ROOT_TOKEN, "top", "--address", f" grpc://{team.address}/")
    assert "1 of 1 sessions, as root" in shown
    assert re.search(rf"\n +1  {re.escape(BOB)}  2.0 MiB +1 ", shown)


def test_ls_shows_a_mark_and_top_the_queued_work_and_the_replaced_memory(gated):
    def queued():
        return int(gated.call("GetUsage")["sessions"][0].get("queued_ops", 0))

    with tw.connect(gated.address):
        tw.publish("m", old := tw.zeros(128))
        tw.publish("m", new := old + 1, replacing=old)
        new[tw.asarray([200])] = 0
        assert tw.read_async(new).exception()
        mark = r"INDEX_OUT_OF_RANGE, left by session \d+: setitem: index 200 is out of range"
        assert re.search(rf"MARK\nm .* cpu:0 +{mark}", output("ls", "--address", gated.address))
        with gated.gate.shut():
            kept = [tw.sin(tw.zeros(100_000)), tw.asarray(1)]
            gated.gate.await_kernel()
            assert 1 <= queued() <= 2  # the server counts those of the batch that it has
            kept += [-old for _ in range(3000)]
            eventually(lambda: queued() == 3002)
            shown = output("top", "--address", gated.address)
        assert re.search(r"REPLACED\nanonymous .* 1.0 KiB\n", shown)
        assert re.search(r"QUEUED  REPLACED\n.* 3,002 +1.0 KiB\n", shown)
        tw.synchronize()
        assert queued() == 0


def test_health_needs_no_token_and_reaches_the_plain_port_beside_a_servers_variables(
    team, tmp_path
):
    pem, probe = Authority(tmp_path).issue("server"), re.search("alone on (.+)", team.log)[1]
    variables = {"TENSORWIRE_TLS_CERT": pem, "TENSORWIRE_TLS_KEY": pem}
    assert output("health", "--address", probe, **variables) == "SERVING\n"


def test_a_failure_is_one_line_and_exit_code_1(team):
    assert failure("ls", "--address", team.address) == (
        1,
        "this server needs a token: pass --token, set TENSORWIRE_TOKEN, or send the header "
        "`authorization: Bearer TOKEN`",
    )


def test_the_sdk_loads_nothing_of_the_command_and_health_nothing_of_the_sdk():
    code = "import sys, {}; print([each for each in {} if each in sys.modules])"
    for module, absent in (
        ("tensorwire", ("click", "rich", "tensorwire_cli")),
        ("tensorwire_cli.commands", ("tensorwire", "ml_dtypes", "rich")),
    ):
        assert run_python(code.format(module, absent)).stdout == "[]\n"


def test_with_no_address_it_means_the_servers_default():
    with click.Context(tensorwire):
        assert str(options.address()) == "127.0.0.1:50051"


@pytest.mark.parametrize("typed", ["nn.gelu", " NN.Gelu", "tw.nn.gelu()", "gelu"])
def test_an_op_is_found_as_people_type_it(typed):
    assert listings.find_op([tensor_pb2.Op(name=name) for name in OPS], typed).name == "nn.gelu"


def test_sizes_and_times_are_short_at_every_scale():
    sizes = [size(each) for each in (0, 1023, 1024, MIB - 1, 2**63)]
    assert sizes == ["0 B", "1023 B", "1.0 KiB", "1.0 MiB", "8.0 EiB"]
    times = [duration(each) for each in (0.26, 42, 61, 3600, 90_000)]
    assert times == ["0.3s", "42s", "1m01s", "1h00m", "1d01h"]


def usage(name="[red]a\x1b[2J\n", uptime=10, ops=0, sessions=1):
    return pb.GetUsageResponse(
        identity=name,
        uptime_seconds=uptime,
        devices=[tensor_pb2.Device(name="cuda:0", model=name)],
        identities=[pb.IdentityUsage(name=name, ops=ops)],
        sessions=[
            pb.SessionUsage(number=n, identity=name, peer=name, ops=ops, memory_used=n * MIB)
            for n in range(1, sessions + 1)
        ],
    )


def drawn(view, width, height):
    console = Console(width=width, force_terminal=False)
    with console.capture() as captured:
        console.print(view.fitted(width, height, None))
    return captured.get().splitlines()


def test_markup_and_escape_codes_in_names_stay_text():
    view = Overview("here", usage())
    for lines in list(view.lines()), drawn(view, 200, 50):
        assert "".join(lines).count(r"[red]a\x1b[2J\n") == 5


@pytest.mark.parametrize(("width", "height"), [(30, 12), (40, 14), (80, 24), (200, 50)])
def test_top_fits_the_screen_and_keeps_the_largest_sessions(width, height):
    lines = drawn(Overview("here", usage("名" * 21, sessions=100)), width, height)
    assert len(lines) == height
    rows = [line.split()[0] for line in lines if re.match(r" +\d", line)]
    assert rows == [str(100 - n) for n in range(len(rows))]
    assert lines[-1] == f"and {100 - len(rows)} more"


def test_rates_are_between_two_replies_of_one_server():
    def rate(before):
        return list(Overview("here", usage("a", 12, 5000), before).lines())[-1].split()[5]

    assert (rate(usage("a", 10, 1000)), rate(None), rate(usage("a", 99))) == ("2,000", "-", "-")


@pytest.mark.slow
def test_python_m_tensorwire_is_the_command(bob):
    line = [sys.executable, "-m", "tensorwire", "health"]
    assert subprocess.check_output(line, env=clean_environment(**bob)) == b"SERVING\n"


@pytest.mark.slow
def test_ops_lists_all_and_describes_one(bob):
    assert [line.split()[0] for line in output("ops", **bob).splitlines()] == ["OP", *sorted(OPS)]
    assert [op["name"] for op in json.loads(output("ops", "--json", **bob))] == sorted(OPS)
    page = f"{OPS['sum'].signature}\nby default keepdims=False\n\n{OPS['sum'].doc}\n"
    assert output("ops", "sum", **bob) == page
    assert json.loads(output("ops", "sum", "--json", **bob))["parameters"][0]["required"] is True


@pytest.mark.slow
def test_top_shows_others_only_as_totals_to_who_is_no_operator(bob):
    assert "others: 0 B, sessions: 0" in output("top", **bob)
    found = json.loads(output("top", "--json", **bob))
    assert (found["quota"], [each["name"] for each in found["identities"]]) == (None, [BOB])


@pytest.mark.slow
def test_ls_follows_every_page(server):
    names = [f"t{n:04}" for n in range(1001)]
    for name in names:
        server.call("CreateTensor", name=name, shape=[2])
    found = json.loads(output("ls", "--json", "--address", server.address))
    assert [(each["name"], each["nbytes"]) for each in found] == [(name, 16) for name in names]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["ops", "sofmax"], 1, "no op is named 'sofmax'; nearest: nn.softmax"),
        (["ops", "softmax"], 1, "could be any of nn.softmax, special.softmax"),
        (["ops", "[red]\x1b[2J\n."], 1, r"'[red]\x1b[2j\n.'"),
        (["ls", "--token", "wrong"], 1, "does not know that token"),
        (["ls", "--tls-ca", "absent.pem"], 1, "--tls-ca is not the path of a fitting PEM file"),
        (["ls", "--address", "a b:1"], 2, "--address: 'a b:1' is not an address"),
        (["ls", "--timeout", "nan"], 2, "is not seconds above 0"),
        (["top", "--interval", "0,5"], 2, "is not seconds above 0"),
        (["list"], 2, "No such command"),
    ],
)
def test_what_goes_wrong_is_named(bob, arguments, code, cause):
    found, line = failure(*arguments, **bob)
    assert found == code
    assert cause in line


@pytest.mark.slow
def test_health_fails_where_nothing_answers_and_starts_nothing(silent, tmp_path):
    assert failure("health", "--address", address_of(silent), TENSORWIRE_TIMEOUT="0.2s") == (
        1,
        f"{address_of(silent)} did not answer within 0.2 s; --timeout gives it longer",
    )
    code, line = failure("health", "--address", f"unix:{tmp_path}/s")
    assert (code, list(tmp_path.iterdir())) == (1, [])
    assert line.startswith("no tensorwire server answers at unix:")


@pytest.mark.slow
def test_it_takes_connects_certificates_and_hints_at_what_is_missing(start_server, tmp_path):
    authority = Authority(tmp_path)
    server = start_server(*authority.server_flags(), "--health-listen", "127.0.0.1:0")
    pem, probe = authority.issue("Ada L"), re.search("alone on (.+)", server.log)[1]
    trusting = {"TENSORWIRE_ADDRESS": server.address, "TENSORWIRE_TLS_CA": authority.ca}
    assert "as Ada L" in output("top", "--tls-cert", pem, TENSORWIRE_TLS_KEY=pem, **trusting)
    assert output("health", "--tls-cert", pem, "--tls-key", pem, **trusting) == "SERVING\n"
    assert failure("health", **trusting)[1].endswith("check --tls-ca and --tls-cert")
    assert failure("health", "--address", server.address)[1].endswith("pass --tls-ca")
    assert failure("health", "--address", f"grpcs://{probe}", **trusting)[0] == 1
    assert "a port for health alone" in failure("devices", "--address", probe)[1]


@pytest.mark.slow
def test_a_closed_pipe_ends_it_quietly_and_a_full_disk_in_one_line(bob):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed, open("/dev/full", "wb") as full:
        for sink, expected in (
            (closed, (-signal.SIGPIPE, b"")),
            (full, (1, b"Error: [Errno 28] No space left on device\n")),
        ):
            environment = clean_environment(**bob, PYTHONUNBUFFERED="")
            done = subprocess.run(
                command_line("ls"), stdout=sink, stderr=subprocess.PIPE, env=environment
            )
            assert (done.returncode, done.stderr) == expected


@pytest.mark.slow
def test_ctrl_c_ends_a_wait(silent):
    line = command_line("devices", "--address", address_of(silent), "--timeout", "60")
    with subprocess.Popen(line, stderr=subprocess.PIPE) as process, silent.accept()[0]:
        process.send_signal(signal.SIGINT)
        assert (process.wait(10), process.stderr.read().strip()) == (130, b"")


class Terminal:
    """The command on a pseudo-terminal of its own."""

    def __init__(self, stack, *arguments, columns=100, **environment):
        self.keys, self.device = pty.openpty()
        stack.callback(os.close, self.keys)
        stack.callback(os.close, self.device)
        fcntl.ioctl(self.device, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.modes, self.shown = termios.tcgetattr(self.device), b""
        environment = clean_environment(TERM="xterm", COLUMNS="", LINES="", **environment)
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self.device)
        self.process = subprocess.Popen(command_line(*arguments), env=environment, **ends)
        stack.enter_context(self.process)
        stack.callback(self.process.kill)

    def read(self):
        """All that has been drawn so far, with no control codes."""
        while select.select([self.keys], [], [], 0)[0]:
            self.shown += os.read(self.keys, 65536)
        return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", self.shown.decode(errors="replace"))

    def wait(self):
        eventually(lambda: (self.read(), self.process.poll())[1] is not None, 30)
        self.read()
        return self.process.returncode


@pytest.fixture
def terminal():
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **more: Terminal(stack, *arguments, **more)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "code"), [(b"q", 0), (signal.SIGINT, 130), (signal.SIGTERM, 143)]
)
def test_top_is_live_and_leaves_the_terminal_as_it_was(terminal, server, ending, code):
    top = terminal("top", "--address", server.address, "--interval", "0.1")
    eventually(lambda: "0 of 256 sessions" in top.read(), 30)
    with tw.connect(server.address):
        x = tw.ones(3 * MIB, dtype="uint8")
        tw.synchronize(x)
        eventually(lambda: re.search(r"\d  anonymous  3.0 MiB", top.read()))
    os.write(top.keys, ending) if ending == b"q" else top.process.send_signal(ending)
    assert top.wait() == code
    assert termios.tcgetattr(top.device) == top.modes
    assert top.shown.rindex(b"\x1b[?1049l") > top.shown.rindex(b"\x1b[?1049h")  # the usual screen
    assert top.shown.rindex(b"\x1b[?25h") > top.shown.rindex(b"\x1b[?25l")  # and the cursor


@pytest.mark.slow
def test_top_waits_out_a_restart(terminal, start_server):
    first = start_server()
    top = terminal("top", "--address", first.address, "--interval", "0.5")
    eventually(lambda: "of 256 sessions" in top.read(), 30)
    first.process.kill()
    eventually(lambda: "stale, and trying again" in top.read())
    start_server("--max-sessions", "7", listen=first.address)
    eventually(lambda: "of 7 sessions" in top.read(), 30)


@pytest.mark.slow
def test_a_narrow_terminal_loses_columns_and_not_names(terminal, bob):
    ls = terminal("ls", columns=30, **bob)
    assert ls.wait() == 0
    assert [line.rstrip() for line in ls.read().splitlines()] == [
        "NAME   DTYPE     SHAPE",
        "run/é  bfloat16  (512, 1024)",
    ]
