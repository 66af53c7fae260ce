"""Metrics, logs, and what one identity may see of another."""

import json
import logging
import re
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import click
import numpy as np
import pytest

import tensorwire as tw
from support.harness import (
    MIB,
    Server,
    clean_environment,
    cpus,
    eventually,
    refusal,
    slow_sin,
    typed,
)
from support.raw import RawSession
from support.watching import (
    BOB,
    BOB_TOKEN,
    ROOT_TOKEN,
    WATCHED,
    Authority,
    Scrape,
    command,
    exposition,
    metrics_url,
    records,
    team_flags,
)
from tensorwire import errors
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_server import logs
from tensorwire_server.cli import serve
from tensorwire_server.security import Security
from tensorwire_server.sessions.usage import Observer

FORGERY = "x\n2026-01-01 00:00:00,000 CRITICAL forged\x1b[2J\u2028"
FAULTY_COS = f"""
import numpy, os, threading, warnings, tensorwire_api.ops
def cos(x, out):
    warnings.warn("a warning")
    os.write(2, b"from C \\xff\\n")
    thread = threading.Thread(target=lambda: 1 / 0)
    thread.start(), thread.join()
    raise KeyError() from ValueError({FORGERY!r})
numpy.cos = cos
"""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    flags = *WATCHED, *team_flags(tmp_path_factory.mktemp("team")), "--quota", "64MiB", *cpus(2)
    server = Server(*flags, prelude=FAULTY_COS)
    yield server
    server.stop()


def call(server, method, request, token):
    with typed():
        return getattr(server.stub, method)(
            request, metadata=[("authorization", f"Bearer {token}")]
        )


def growth(server):
    """How much a metric has grown since this call."""
    before = Scrape(server)
    return lambda name, **labels: Scrape(server)(name, **labels) - before(name, **labels)


def test_ops_time_bytes_sessions_and_memory_are_their_identitys(team):
    grown = growth(team)
    with tw.connect(team.address, token=BOB_TOKEN) as session:
        x, y = tw.asarray(np.ones(4 * MIB, "uint8")), tw.zeros(8, device="cpu:1")
        for _ in range(3000):
            y = y + 1
        assert x.numpy().all()
        assert float(y[0]) == 3000
        assert grown("ops_total", identity=BOB) == session.stats().ops > 3000
        assert grown("ops_total", identity="root") == 0
        assert 0 < grown("busy_seconds_total", identity=BOB) < 60
        assert grown("batch_duration_seconds_count") >= 3
        assert 4 * MIB < grown("received_bytes_total", identity=BOB) < 4.1 * MIB
        assert 4 * MIB < grown("sent_bytes_total", identity=BOB) < 4.1 * MIB
        tw.synchronize()
        now = Scrape(team)
        assert now("sessions", identity=BOB, state="connected") == now("sessions") == 1
        assert now("tensors", identity=BOB) == 2
        assert now("device_memory_used_bytes", device="cpu:0") == 4 * MIB
        assert now("device_memory_used_bytes", device="cpu:1") == 64
        assert now("identity_memory_used_bytes", identity=BOB) == 4 * MIB + 64
        assert (now("identity_memory_limit_bytes"), now("sessions_limit")) == (64 * MIB, 256)
    now = Scrape(team)
    assert now("sessions") == now("identity_memory_used_bytes") == now("tensors") == 0


def test_an_error_in_a_session_counts_once_where_it_arises_read_or_not(team):
    grown = growth(team)
    with tw.connect(team.address, token=BOB_TOKEN):
        bad = tw.ones(3)[tw.asarray([7])]
        unread = tw.ones(100 * MIB)
        for heir in bad + 1, bad * 2:
            with pytest.raises(errors.IndexOutOfRangeError):
                heir.numpy()
        with pytest.raises(errors.NotFoundError):
            tw.lookup("absent")
        assert grown("errors_total") == 3
        for reason in "INDEX_OUT_OF_RANGE", "MEMORY_ALLOCATION_FAILED", "TENSOR_NOT_FOUND":
            assert grown("errors_total", reason=reason) == 1
        with pytest.raises(errors.AllocationError):
            tw.synchronize(unread)
    (logged,) = records(team, reason="INDEX_OUT_OF_RANGE")
    assert (logged["identity"], logged["op"]) == (BOB, "getitem")
    assert records(team, message="session opened")[-1]["session"] == logged["session"]


def test_calls_count_by_reason_and_refused_tokens_do_too(team):
    grown = growth(team)
    call(team, "ListDevices", pb.ListDevicesRequest(), ROOT_TOKEN)
    with pytest.raises(errors.AuthenticationError):
        call(team, "ListDevices", pb.ListDevicesRequest(), "a-wrong-token")
    eventually(lambda: grown("call_duration_seconds_count", method="ListDevices") == 2)
    assert grown("calls_total", method="ListDevices", reason="OK") == 1
    assert grown("calls_total", method="ListDevices", reason="UNAUTHENTICATED") == 1
    assert grown("errors_total", reason="UNAUTHENTICATED") == 1
    (logged,) = records(team, reason="UNAUTHENTICATED")
    assert (logged["level"], logged["method"]) == ("WARNING", "ListDevices")
    assert logged["peer"].startswith("127.0.0.1:")
    assert "identity" not in logged  # nor that of the thread's call before


def test_what_callers_send_adds_no_series_and_cannot_flood_the_log(team):
    def fail(count):
        for n in range(count):
            with pytest.raises(errors.NotFoundError):
                call(team, "RunOp", pb.RunOpRequest(op=f"{FORGERY}{n}"), BOB_TOKEN)

    fail(1)
    eventually(lambda: Scrape(team)("call_duration_seconds_count", method="RunOp") == 1)
    series = len(Scrape(team).samples)
    fail(49)
    eventually(lambda: Scrape(team)("errors_total", reason="OP_NOT_FOUND") == 50)
    assert len(Scrape(team).samples) == series
    assert len(records(team, reason="OP_NOT_FOUND")) == 20


def test_the_next_minutes_first_record_says_how_many_were_left_out(monkeypatch, caplog):
    observer, now = Observer(), 0
    monkeypatch.setattr(logs, "time", type("Clock", (), {"monotonic": lambda: now}))
    with caplog.at_level(logging.INFO):
        for now in *[0] * 25, 60, 61:  # noqa: B007
            observer.failed(errors.ShapeError("no"))
    assert [getattr(each, "skipped", 0) for each in caplog.records] == [0] * 20 + [5, 0]


def unforeseen(server, **credentials):
    with tw.connect(server.address, **credentials), pytest.raises(errors.UnknownError) as caught:
        tw.cos(tw.ones(1)).numpy()
    eventually(lambda: "from C" in server.log)
    return caught.value.metadata["id"]


def test_tracebacks_warnings_and_native_output_are_json_too(team):
    logged = records(team, error_id=unforeseen(team, token=BOB_TOKEN))[0]
    assert (logged["level"], logged["reason"], logged["identity"]) == ("ERROR", "OTHER", BOB)
    assert FORGERY in logged["traceback"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+\+00:00", logged["time"])
    assert "a warning" in records(team, logger="py.warnings")[0]["message"]
    assert records(team, logger="stderr")[0]["message"] == "from C \\xff"
    assert "ZeroDivisionError" in records(team, message="uncaught exception")[0]["traceback"]
    assert team.log.isascii()


def test_only_an_operator_sees_other_identities_and_nobody_sees_a_secret(team):
    with (
        tw.connect(team.address, token=ROOT_TOKEN) as root,
        tw.connect(team.address, token=BOB_TOKEN) as bob,
    ):
        x = tw.ones(1000, device=root.devices()[0].name)
        views = x[:10], x[10:]
        tw.synchronize(*views)
        by_root = call(team, "GetUsage", pb.GetUsageRequest(), ROOT_TOKEN)
        by_bob = call(team, "GetUsage", pb.GetUsageRequest(), BOB_TOKEN)
        everything = f"{team.log}{exposition(team)}{by_root}{by_bob}"
    assert [(each.identity, each.tensors, each.memory_used) for each in by_root.sessions] == [
        ("root", 0, 0),
        (BOB, 3, 8000),
    ]
    assert [(each.name, each.memory_used) for each in by_root.identities] == [
        (BOB, 8000),
        ("root", 0),
    ]
    assert (by_bob.operator, by_bob.session_count, len(by_bob.sessions)) == (False, 2, 1)
    assert "root" not in str(by_bob)
    for secret in root._id, bob._id, ROOT_TOKEN, BOB_TOKEN:
        assert secret not in everything


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("127.0.0.1", "has no port"),
        ("::1", "has no port"),
        ("unix:/run/metrics", "plain HTTP"),
        ("https://127.0.0.1:9464", "plain HTTP"),
    ],
)
def test_a_metrics_address_needs_a_port_and_plain_http(typed, cause):
    with pytest.raises(click.BadParameter, match=cause):
        serve.make_context("server", ["--metrics-listen", typed])


@pytest.mark.parametrize("typed", ["9464", ":9464", " http://127.0.0.1:9464/"])
def test_the_flags_are_read_as_people_type_them(typed, monkeypatch):
    monkeypatch.setenv("TENSORWIRE_OPERATOR", "Ada L, root,")
    found = serve.make_context("server", ["--metrics-listen", typed, "--log-format", "JSON"]).params
    assert str(found["metrics_listen"]) == "127.0.0.1:9464"
    assert (found["log_format"], found["operator"]) == ("json", ("Ada L", "root"))


def test_an_operator_who_could_never_call_is_refused(tmp_path):
    with pytest.raises(errors.InvalidValueError, match="'root,bob' is no identity"):
        Security(team_flags(tmp_path)[1], None, None, None).operators(["root,bob"])
    with pytest.raises(errors.InvalidValueError, match="needs --token-file or --tls-client-ca"):
        Security(None, None, None, None).operators(["root"])


@pytest.mark.slow
def test_no_caller_can_forge_a_line_of_the_text_log(start_server):
    server = start_server(prelude=FAULTY_COS.replace("\\xff", ""))
    incident = unforeseen(server)
    with pytest.raises(errors.NotFoundError):
        server.call("GetTensor", name=FORGERY)
    eventually(lambda: "TENSOR_NOT_FOUND" in server.log)
    assert re.search(rf"ERROR \[identity=anonymous session=1 .*\] .*{incident}\n", server.log)
    assert server.log.count("forged") == 2
    assert not [line for line in server.log.splitlines() if line.startswith("2026-01-01")]
    assert "\x1b" not in server.log


@pytest.mark.slow
def test_a_taken_metrics_port_stops_the_start(team):
    taken = urlsplit(metrics_url(team)).netloc
    assert refusal("--listen", "127.0.0.1:0", "--metrics-listen", taken, *cpus(1)) == (
        f"Error: cannot listen on {taken}: Address already in use"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        (["--device", "cuda:99"], 1, "cannot use cuda:99"),
        (["--quota", "lots"], 2, "is not a size"),
        (["--qota", "1GB"], 2, "No such option"),
    ],
)
def test_a_failed_start_is_json_too(flags, code, cause):
    line = [sys.executable, "-m", "tensorwire_server", "--listen", "127.0.0.1:0", *flags, *WATCHED]
    done = subprocess.run(line, capture_output=True, timeout=60, env=clean_environment())
    *_, last = map(json.loads, done.stderr.splitlines())
    assert (done.returncode, last["level"]) == (code, "CRITICAL")
    assert cause in last["message"]


@pytest.mark.slow
def test_identities_past_the_cap_share_one_label(start_server, tmp_path):
    authority = Authority(tmp_path)
    cap = "import tensorwire_server.metrics as m; m.NAMED_IDENTITIES = 2"
    server = start_server(*WATCHED, *authority.server_flags(), prelude=cap)
    for name in "a", "b", "c", "d", "(others)", "a":
        pem = authority.issue(name)
        with tw.connect(server.address, tls_ca=authority.ca, tls_cert=pem, tls_key=pem):
            tw.publish("x", tw.ones(1), replace=True)
    samples = [each for each in Scrape(server).samples if each.name == "tensorwire_ops_total"]
    found = [(each.labels["identity"], each.value) for each in samples]
    assert found == [("a", 2), ("b", 1), ("(others)", 3)]


@pytest.mark.slow
def test_bytes_through_shared_memory_count_too(start_server, tmp_path_factory):
    server = start_server(*WATCHED, listen=f"unix:{tmp_path_factory.mktemp('s') / 's'}")
    with tw.connect(server.address):
        x = tw.asarray(np.ones(20 * MIB, "uint8"))
        assert x[: 10 * MIB].numpy().all()
        assert server.call("GetUsage")["sessions"][0]["peer"] == "unix"
    eventually(lambda: Scrape(server)("calls_total", method="SharedTransfer", reason="OK") == 2)
    assert 20 * MIB < Scrape(server)("received_bytes_total") < 20.1 * MIB
    assert 10 * MIB < Scrape(server)("sent_bytes_total") < 10.1 * MIB


@pytest.mark.slow
def test_a_session_that_lost_its_client_shows_until_its_grace_ends(start_server):
    server = start_server(*WATCHED, "--session-grace", "2")
    RawSession(server).drop()
    eventually(lambda: Scrape(server)("sessions", state="disconnected") == 1)
    assert "connected" not in server.call("GetUsage")["sessions"][0]
    eventually(lambda: Scrape(server)("calls_total", method="Session", reason="CANCELLED") == 1)
    eventually(lambda: Scrape(server)("sessions") == 0)
    eventually(lambda: "did not come back" in records(server, session=1)[-1]["message"])


@pytest.mark.slow
def test_a_busy_or_draining_server_can_be_watched_and_a_scraper_does_not_delay_its_exit(
    start_server,
):
    server = start_server(*WATCHED, prelude=slow_sin(6))
    with tw.connect(server.address):
        result = tw.read_async(tw.sin(tw.ones(1)))  # a small op, which holds the server's lock
        eventually(lambda: Scrape(server)("device_memory_used_bytes"))
        assert "idle_seconds" not in server.call("GetUsage")["sessions"][0]
        server.process.terminate()
        eventually(lambda: server.health() == "NOT_SERVING")
        assert command("health", "--address", server.address) == (1, "NOT_SERVING\n", "")
        assert Scrape(server)("ops_total") == 0  # the batch is still running
        place = urlsplit(metrics_url(server))
        with socket.create_connection((place.hostname, place.port)) as silent:
            result.result()
            assert server.process.wait(9) == 0
            assert silent.recv(1) == b""
    assert records(server, message="stopping: the server is shutting down")


@pytest.mark.slow
def test_metrics_that_other_machines_can_reach_come_with_a_warning(start_server, team, tmp_path):
    remote = "from tensorwire_api.wire.addresses import Address; Address.is_local = False"
    server = start_server(*WATCHED, *team_flags(tmp_path), "--insecure", prelude=remote)
    (warning,) = records(server, level="WARNING")
    assert warning["message"].endswith("can read the identities' names and use")
    assert "whoever can reach" not in team.log


@pytest.mark.slow
def test_the_metrics_port_drops_the_silent_and_the_confused_without_a_word(start_server):
    impatient = "import tensorwire_server.metrics as m; m._SILENT_SECONDS = 0.2"
    server = start_server(*WATCHED, prelude=impatient)
    place, logged = urlsplit(metrics_url(server)), server.log
    for sent in b"", b"GET /metr", b"\x16\x03\x01 a TLS hello\r\n\r\n":
        with socket.create_connection((place.hostname, place.port), timeout=10) as connection:
            connection.sendall(sent)
            assert b"tensorwire_" not in connection.makefile("rb").read()
    assert (Scrape(server)("sessions_limit"), server.log) == (256, logged)


@pytest.mark.slow
def test_a_gpus_freed_memory_shows_as_cached(start_cuda_server):
    with start_cuda_server(*WATCHED, "--device", "cuda:0") as server:
        with tw.connect(server.address):
            x = tw.ones(8 * MIB, dtype="uint8")
            tw.synchronize(x)
            assert Scrape(server)("device_memory_used_bytes", device="cuda:0") == 8 * MIB
        cached = int(server.call("GetUsage")["devices"][0].get("memory_cached", 0))
        assert Scrape(server)("device_memory_cached_bytes", device="cuda:0") == cached >= 8 * MIB


@pytest.mark.slow
def test_the_sessions_with_the_most_tensors_are_left_unweighed(start_server):
    server = start_server(
        prelude="import tensorwire_server.service.usage as u; u._TENSORS_WEIGHED = 4"
    )
    held = []
    with tw.connect(server.address):
        held += (tw.ones(1) for _ in range(4))
        tw.synchronize()
        with tw.connect(server.address):
            held.append(tw.ones(1))
            tw.synchronize()
            found = server.call("GetUsage")["sessions"]
    assert [(each["tensors"], each.get("memory_used")) for each in found] == [
        ("4", None),
        ("1", "8"),
    ]
