"""The benchmarks run, and their checks can fail. No time that they print is looked at."""

import importlib.util
import json
import subprocess
import sys

import pytest

from support.harness import ROOT, clean_environment

pytestmark = pytest.mark.slow

INPUTS = "import numpy as np\ndef initialize(n):\n    return np.arange(n) / n\n"
KERNELS = {
    "writes": "def kernel(a):\n    a[1:] += a[:-1]\n",
    "branches": "def kernel(a):\n    return a if a[1] > 0 else -a\n",
    # Only NumPy has `matrix`.
    "miswrites": "def kernel(a):\n    a += hasattr(np, 'matrix')\n    return a * 0\n",
    # It is right until Python stops running, which is after the first call.
    "goes_stale": (
        "calls = []\n"
        "state = np.zeros(1)\n"
        "def kernel(a):\n"
        "    state[:] += 1\n"
        "    calls.append(1)\n"
        "    return a + state - len(calls)\n"
    ),
}


def run_benchmark(name, *arguments, **environment):
    command = [sys.executable, ROOT / "benchmarks" / name, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, env=clean_environment(**environment)
    )


def lay_out_as_npbench(root):
    (root / "bench_info").mkdir()
    (folder := root / "npbench" / "benchmarks").mkdir(parents=True)
    for name, source in KERNELS.items():
        info = {
            "relative_path": ".",
            "module_name": name,
            "func_name": "kernel",
            "parameters": {"S": {"n": 8}},
            "init": {"func_name": "initialize", "input_args": ["n"], "output_args": ["a"]},
            "input_args": ["a"],
            "array_args": ["a"],
        }
        (root / "bench_info" / f"{name}.json").write_text(json.dumps({"benchmark": info}))
        (folder / f"{name}.py").write_text(INPUTS)
        (folder / f"{name}_numpy.py").write_text(f"import numpy as np\n{source}")


def test_npbench_under_jit_tells_right_from_wrong_and_untraceable(server, tmp_path):
    lay_out_as_npbench(tmp_path)
    arguments = tmp_path, "--jit", "--json", tmp_path / "figures"
    done = run_benchmark("npbench.py", *arguments, TENSORWIRE_ADDRESS=server.address)
    kernels = json.loads((tmp_path / "figures").read_text())["kernels"]
    assert {name: each["status"] for name, each in kernels.items()} == {
        "writes": "right",
        "branches": "untraceable",
        "miswrites": "wrong",
        "goes_stale": "wrong",
    }
    assert kernels["miswrites"]["detail"].startswith("first call: output a")
    assert kernels["goes_stale"]["detail"].startswith("last call: output 0")
    assert "1 of 4 kernels trace and are right" in done.stdout
    assert done.returncode == 1


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="the double mirrors CuPy")
def test_the_gpu_benchmark_rehearses_on_the_double():
    done = run_benchmark("gpu.py", "--double")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| a token of the language model | tw.jit |" in done.stdout
