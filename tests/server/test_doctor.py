"""`tensorwire-server doctor` and `make gpu-check`, on the CPU and on the double of CuPy."""

import os
import subprocess
import sys

import pytest

from support.harness import ROOT, on_the_double, run_python
from tensorwire_server.doctor import samples
from tensorwire_server.kernels.registry import BINDERS

FEW = """
from tensorwire_server.doctor import samples
samples.load = lambda load=samples.load: [each for each in load() if each.op in ("cos", "tril")]
"""


def doctor(prelude, *flags, **environment):
    code = f"{prelude}\nfrom tensorwire_server.__main__ import main\nmain()"
    done = run_python(code, "doctor", *flags, timeout=600, **environment)
    assert "Traceback" not in done.stderr
    return done.returncode, [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_every_kernel_has_recorded_samples():
    missing = {op.name for op, _ in BINDERS} - {each.op for each in samples.load()}
    assert not missing, "run tools/record_samples.py"


def test_the_cpu_gives_the_recorded_answers():
    code, lines = doctor("", "--device", "cpu")
    assert (code, lines[-1].partition(", ")[2]) == (0, "0 failed"), lines[-10:]
    assert "fused gated GELU 3 ok" in lines


def test_a_difference_is_named_and_fails_the_run():
    code, lines = doctor(f"{FEW}import numpy; numpy.cos = numpy.sin", "--device", "cpu:0")
    assert code == 1
    assert any(line.startswith("cos") and line.endswith("DIFFERS") for line in lines)
    assert lines[-2].startswith("cos on cpu:0: AssertionError: Not equal to tolerance")


@pytest.mark.slow
def test_without_cupy_it_says_what_to_install():
    code, lines = doctor(f"import sys; sys.modules['cupy'] = None{FEW}")
    assert code == 1
    assert "No usable GPU: CuPy is not installed; install the cuda12 or cuda13 extra" in lines[1]


def test_without_a_gpu_it_names_the_cause_and_the_fix():
    cupy = pytest.importorskip("cupy")
    code, lines = doctor(FEW, CUDA_VISIBLE_DEVICES="")
    assert (code, lines[3]) == (1, f"CuPy: {cupy.__version__}")
    assert lines[4].startswith("No usable GPU: ")
    assert "--gpus all" in lines[4]


@pytest.mark.slow
def test_gpu_check_passes_on_the_double_and_says_that_it_was_no_gpu():
    pytest.importorskip("cupy")
    on_the_double()  # which skips this test if the double cannot run
    command = [sys.executable, ROOT / "tools" / "gpu_check.py", "--double"]
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    environment["PYTEST_ADDOPTS"] = "-k test_memory.py"  # the suite itself runs the others
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
    assert "cuda:1: test double, not a GPU" in done.stdout
    assert done.stdout.endswith("This was the test double, and no GPU.\n")
