"""`tw.profile`, and the command that profiles a script.

The planted lines cost a hundred times what the others do, so no order here depends on the machine.
"""

import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.ndimage

import tensorwire as tw
from tensorwire import errors


def line_with(profile, text):
    (found,) = (each for each in profile.lines if text in each.source)
    return found


@pytest.mark.usefixtures("backend")
def test_a_slow_line_comes_first_and_not_the_read_that_waited_for_it(session):
    x = tw.random.default_rng(0).random(2_000_000)
    with tw.profile() as profile:
        small = x[:10] + 1
        slow = tw.sort(tw.sort(x)[::-1], stable=True).argsort()
        float(slow[0] + small[0])
    first = profile.lines[0]
    assert ("tw.sort" in first.source, first.file, first.waits) == (True, __file__, 0)
    assert first.peak_bytes >= 2 * x.nbytes > 1000 > line_with(profile, "small =").peak_bytes
    read = line_with(profile, "float(")
    assert (read.ops, read.waits, read.bytes_downloaded) == (3, 1, 8)


def test_a_loop_of_waits_comes_first_with_its_remedy(session):
    x = tw.zeros(3)
    with tw.profile() as profile:
        x += 1
        total = sum(float(x[0]) for _ in range(2000))
    first = profile.lines[0]
    assert (total, first.waits) == (2000, 2000)
    assert first.remedy == "2,000 waits: read less often, or use tw.while_loop"
    assert first.remedy in str(profile).splitlines()[3]


def test_a_download_inside_a_library_is_put_on_the_users_line(session):
    x = tw.ones((3000, 3000))
    with tw.profile() as profile:
        x[0] += 1
        scipy.ndimage.maximum(np.asanyarray(x[:1]))
        np.ma.median(x)
    first = profile.lines[0]
    assert (first.source, first.bytes_downloaded >= x.nbytes) == ("np.ma.median(x)", True)
    assert "implicit download" in first.remedy
    assert {each.file for each in profile.lines} == {__file__}


@pytest.mark.usefixtures("backend")
def test_ops_that_run_as_one_graph_or_call_are_still_counted_by_line(session):
    x, large = tw.ones(4), tw.ones(1_000_000)

    @tw.jit
    def step(x):
        x += 1

    with tw.profile() as profile:
        for _ in range(1000):
            y = x * 2
            x = y - x + 0.0
        for _ in range(50):
            step(x)
        cheap = large + 1
        large = tw.sin(cheap) ** 1.5
        tw.asarray(np.ones(200_000))
    assert [line_with(profile, x).ops for x in ("y = x", "x = y", "step(x)")] == [1000, 2000, 50]
    assert (
        line_with(profile, "tw.sin").server_seconds > line_with(profile, "large + 1").server_seconds
    )
    assert line_with(profile, "np.ones").bytes_uploaded == 1_600_000


def test_a_profile_sees_only_its_own_session_and_its_own_block(server, session):
    before = tw.ones(1_000_000).cumsum()
    with tw.connect(server.address) as other, tw.profile(session) as profile:
        theirs = tw.ones(1_000_000, device=other.devices()[0].name).cumsum()
        float(theirs[0])
        ours = before[:2] + 1
    ours += 1
    assert [(each.ops, each.waits, each.peak_bytes) for each in profile.lines] == [(2, 0, 16)]


def test_it_shows_the_users_text_as_text_and_saves_a_trace(session, tmp_path):
    with tw.profile() as profile:
        float(tw.ones(3).sum())  # <script>
        with pytest.raises(errors.PreconditionError, match="once its block has ended"):
            profile.save(tmp_path / "early.json")
    assert "# &lt;script&gt;</code>" in profile._repr_html_()
    profile.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [each for each in events if each["ph"] == "X"]
    assert [each["name"].split()[0] for each in spans] == ["ones", "sum", "wait"]
    assert all(
        each["ts"] >= 0 and each["dur"] > 0 and "float(" in each["args"]["code"] for each in spans
    )


def test_a_block_that_fails_or_closes_its_session_keeps_its_profile(server):
    with tw.connect(server.address) as session:
        with pytest.raises(KeyError), tw.profile() as failed:  # noqa: PT012
            tw.ones(3)
            raise KeyError
        with tw.profile() as closed:
            tw.ones(3)
            session.close()
    assert [line.ops for each in (failed, closed) for line in each.lines] == [1, 1]


def test_a_profile_inside_another_counts_for_both(session):
    with tw.profile() as outer:
        x = tw.ones(3)
        with tw.profile() as inner:
            x += 1
        x *= 2
    assert [line.source for line in inner.lines] == ["x += 1"]
    assert sorted((line.ops, line.waits) for line in outer.lines) == [(1, 0)] * 3


@pytest.mark.slow
def test_the_command_leaves_a_script_its_threads_its_module_and_its_own_profile(server, tmp_path):
    (tmp_path / "script.py").write_text("""import os, pickle, threading, time, tensorwire as tw
class Own: pass
def later():
    time.sleep(0.3)
    print(float(tw.ones(2).sum()), os.path.exists(__file__), bool(pickle.dumps(Own())))
with tw.profile() as p:
    tw.zeros(2)
os.chdir("/")
threading.Thread(target=later).start()
""")
    command = [
        sys.executable,
        "-m",
        "tensorwire",
        "profile",
        "--address",
        server.address,
        "script.py",
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    assert (done.returncode, done.stdout) == (0, "2.0 True True\n")
    assert ("script.py:5" in done.stderr, "script.py:7" in done.stderr) == (True, True)


def test_a_long_profile_keeps_every_count_and_the_longest_spans(start_server, tmp_path):
    with tw.connect(start_server("--no-fusion").address):
        x = tw.ones(2)
        with tw.profile() as profile:
            tw.ones(2_000_000).cumsum()
            for _ in range(45_000):
                x += 1
    profile.save(tmp_path / "trace.json")
    names = [
        each["name"] for each in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    ]
    assert (line_with(profile, "x += 1").ops, 10_000 < len(names) <= 20_001) == (45_000, True)
    assert any(name.startswith("cumulative_sum") for name in names)


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "code"), [("", 0), ("sys.exit(3)", 3), ("1 / 0", 1)])
def test_the_command_profiles_a_script_unchanged(server, tmp_path, ending, code):
    (tmp_path / "helper.py").write_text("import tensorwire.numpy as np\nx = np.ones(5)\n")
    (tmp_path / "my script.py").write_text(
        f"import sys\nfrom helper import x\nprint(__name__, sys.argv[1:], float(x.sum()))\n{ending}"
    )
    command = [sys.executable, "-m", "tensorwire", "profile", "--address", server.address]
    command += ["--save", "trace.json", "my script.py", "--save", "-h"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    assert (done.returncode, done.stdout) == (code, "__main__ ['--save', '-h'] 5.0\n")
    assert ("my script.py:3" in done.stderr, "helper.py:2" in done.stderr) == (True, True)
    assert ("ZeroDivisionError" in done.stderr, "runpy" in done.stderr) == (code == 1, False)
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
