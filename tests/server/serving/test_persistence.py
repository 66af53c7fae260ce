"""Functions across restarts, faults and bad files."""

import os

import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import tensorwire as tw
from support.faults import faulty
from support.function_files import SAMPLE_ARGUMENTS, SAMPLE_RESULTS, publish_sample, rewritten
from support.harness import ROOT, eventually
from support.serving import call, inference, only_result, start_call
from tensorwire import errors
from tensorwire_server.files.folders import function_file

VERSION_1 = (ROOT / "tests/released/function-1.safetensors").read_bytes()


def names(server):
    return [each["name"] for each in server.call("ListFunctions").get("functions", ())]


def test_a_function_comes_back_as_it_was_published_until_it_is_deleted(start_server, tmp_path):
    server, odd = start_server("--data-dir", tmp_path), "A/../" + "\u00e9" * 250
    with tw.connect(server.address):
        publish_sample()
        offset = tw.ones(())
        for name, persist in (odd, True), ("passing", False), ("demoted", True), ("demoted", False):
            tw.publish_function(name, lambda x: x + offset, 1.0, persist=persist, replace=True)
        offset[...] = 5
        assert float(tw.lookup_function(odd)(1)) == 6
    before = call(server, "sample", **SAMPLE_ARGUMENTS)
    server.stop()

    server = start_server("--data-dir", tmp_path)
    after = call(server, "sample", **SAMPLE_ARGUMENTS)
    assert before.pop("noise") != after.pop("noise")
    assert before == after == SAMPLE_RESULTS
    assert (names(server), call(server, odd, x=1)) == ([odd, "sample"], {"output0": 2})
    for name in names(server):
        server.call("DeleteFunction", name=name)
    assert (server.memory_used(), [x for x in tmp_path.rglob("*") if x.is_file()]) == (0, [])


def test_names_that_differ_only_in_case_or_late_have_files_of_their_own():
    names = ["a", "A", "a.", "a/", "%41", "b" * 255 + "1", "b" * 255 + "2"]
    files = {function_file(name).lower() for name in names}
    assert (len(files), max(map(len, files)) <= 255) == (len(names), True)


def test_version_1_loads_beside_bad_files_which_are_skipped_and_kept(start_server, tmp_path):
    def moved_out(message):
        message.views[-1].offset = 2**40

    def unknown_op(message):
        message.variants[0].parts[0].templates[0].op = "later"

    bad = {
        "cut": (VERSION_1[:-1], "not a whole .safetensors file"),
        "edited": (VERSION_1[:-9] + b"\xff" + VERSION_1[-8:], "checksum does not match"),
        "newer": (rewritten(VERSION_1, version="2"), "has version 2, and this server reads 1"),
        "weights": (rewritten(VERSION_1, format="pt"), "not the file of a function"),
        "outside": (rewritten(VERSION_1, moved_out), "a view lies outside its storage"),
        "unknown": (rewritten(VERSION_1, unknown_op), "no op is named 'later'"),
    }
    for owner, data in {"anonymous": VERSION_1, **{k: v[0] for k, v in bad.items()}}.items():
        (tmp_path / ".functions" / owner).mkdir(parents=True)
        (tmp_path / ".functions" / owner / "sample.safetensors").write_bytes(data)
    (copy := tmp_path / ".functions/anonymous/copy.safetensors").write_bytes(VERSION_1)
    server = start_server("--data-dir", tmp_path)
    assert SAMPLE_RESULTS.items() <= call(server, "sample", **SAMPLE_ARGUMENTS).items()
    for owner, (data, cause) in bad.items():
        (line,) = (each for each in server.log.splitlines() if f"/{owner}/sample" in each)
        assert ("ERROR skipped" in line, cause in line) == (True, True), line
        assert (tmp_path / ".functions" / owner / "sample.safetensors").read_bytes() == data
    assert (names(server), server.health(), server.memory_used()) == (["sample"], "SERVING", 64)
    with tw.connect(server.address), pytest.raises(errors.AlreadyExistsError):
        tw.publish_function("copy", lambda x: x, 1.0, persist=True)
    assert copy.read_bytes() == VERSION_1
    server.call("DeleteFunction", name="copy")
    assert not copy.exists()


@pytest.mark.slow
def test_readiness_and_calls_wait_for_the_files_and_liveness_does_not(start_server, tmp_path):
    (tmp_path / ".functions/anonymous").mkdir(parents=True)
    (tmp_path / ".functions/anonymous/sample.safetensors").write_bytes(VERSION_1)
    slow_disk = f"""
import os, time
from tensorwire_server.serving import files
def open_file(*arguments, open_file=files.open_file):
    while not os.path.exists("{tmp_path}/go"):
        time.sleep(0.01)
    return open_file(*arguments)
files.open_file = open_file
"""
    server = start_server("--data-dir", tmp_path, prelude=slow_disk)
    waiting = start_call(server, "sample", **SAMPLE_ARGUMENTS)
    live = health_pb2_grpc.HealthStub(server.channel).Check(
        health_pb2.HealthCheckRequest(service="liveness")
    )
    assert (live.status, server.health()) == (live.SERVING, "NOT_SERVING")
    assert (inference(server, "ServerReady").ready, waiting.done()) == (False, False)
    (tmp_path / "go").touch()
    assert "y" in waiting.result().results
    eventually(lambda: server.health() == "SERVING")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["kill", "full"])
def test_a_fault_at_any_step_of_replacing_leaves_the_old_function_or_the_new(
    start_server, tmp_path, kind
):
    (data := tmp_path / "data").mkdir()
    fault, server, outcomes = tmp_path / "fault", None, set()

    def start():
        return start_server("--data-dir", data, "--session-grace", 0, prelude=faulty(fault))

    def publish(version):
        weights = np.full(2, float(version))
        tw.publish_function("f", lambda x: x * weights, [1.0, 1], persist=True, replace=True)

    server = start()
    with tw.connect(server.address):
        publish(current := 1)
    for step in range(40):
        session, acknowledged = tw.connect(server.address), False
        fault.write_text(f"{step} {kind}")
        try:
            publish(step + 2)
            acknowledged = True
        except (errors.SessionLostError, errors.PreconditionError):
            pass
        session._leave()
        untouched = int(fault.read_text().split()[0]) >= 0
        fault.unlink()
        if kind == "kill" or untouched:
            server.stop()
            server = start()
        (found,) = set(only_result(start_call(server, "f", x=[1, 1])))
        assert found in (
            [step + 2] if acknowledged else [current, step + 2][: 1 + (kind == "kill")]
        )
        outcomes.add(found == current)
        current = found
        assert os.listdir(data / ".functions/anonymous") == ["f.safetensors"]
        if untouched:
            break
    assert (outcomes, 5 < step < 39) == ({True, False}, True)


def test_a_functions_file_counts_against_the_disk_quota(start_server, tmp_path):
    with tw.connect(
        start_server("--data-dir", tmp_path, "--disk-quota", "1MiB").address
    ) as session:
        weights = tw.ones(100_000)
        tw.publish_function("f", lambda x: x * weights, 1.0, persist=True)
        with pytest.raises(errors.LimitError, match="--disk-quota"):
            session.save("x.npy", weights)
        with pytest.raises(errors.LimitError, match="--disk-quota"):
            tw.publish_function("g", lambda x: x * weights, 1.0, persist=True)
        tw.unpublish_function("f")
        session.save("x.npy", weights)
