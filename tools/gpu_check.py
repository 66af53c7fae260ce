"""`make gpu-check`: doctor, the op, memory and jit tests, and the benchmarks, on a real GPU.

It installs nothing and needs no network. The parts before the benchmarks run side by side, since
their time goes to compiling kernels on the CPU.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = [str(ROOT / folder) for folder in ("protos", "client", "server", "tests")]
NEEDS = {
    "click": "click",
    "cupy": "cupy-cuda12x",
    "filelock": "filelock",
    "google.protobuf": "protobuf",
    "google.rpc": "googleapis-common-protos",
    "grpc": "grpcio",
    "grpc_health": "grpcio-health-checking",
    "grpc_reflection": "grpcio-reflection",
    "grpc_status": "grpcio-status",
    "llvmlite": "llvmlite",
    "ml_dtypes": "ml_dtypes",
    "numpy": "numpy",
    "prometheus_client": "prometheus-client",
    "psutil": "psutil",
    "pytest": "pytest",
    "pythonjsonlogger": "python-json-logger",
    "safetensors": "safetensors",
    "scipy": "scipy",
    "tqdm": "tqdm",
}
PROBE = """
from tensorwire_server import backends
try:
    backends.open_devices(["cuda:0"], None)
except ValueError as error:
    raise SystemExit(error)
"""
TESTS = [
    "tests/server/kernels/test_cuda_ops.py",
    "tests/server/backends/test_cuda.py",
    "tests/server/sessions/test_traces.py",
    "tests/server/kernels/test_ops.py",
    "tests/server/memory/test_memory.py",
    "tests/server/serving/test_publishing.py",
    "tests/client/scipy",
    "tests/client/session/test_profile.py",
]
JIT_TESTS = "tests/server/compiler/test_cuda_functions.py"  # all of them, with no filter
MODEL_TEST = "tests/server/memory/test_memory_model.py"  # which needs Hypothesis
CHECK_SECONDS, BENCHMARK_SECONDS = 340, 120  # the first includes looking for a GPU
MOST_SHARDS = 12  # each has a server, with a CUDA context of its own


def installed(module):
    """Whether the module can be imported."""
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def run_together(jobs, seconds):
    """Run Python once for each job, print what each said, and return the names that failed."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([*SOURCES, *sys.path[1:]])}
    started, failed, running = time.monotonic(), [], []
    for name, arguments in jobs.items():
        log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        options = {"cwd": ROOT, "env": environment, "stdout": log, "stderr": log}
        running.append((name, log, subprocess.Popen([sys.executable, *arguments], **options)))
    for name, log, process in running:
        try:
            verdict = "FAILED" if process.wait(started + seconds - time.monotonic()) else "passed"
        except subprocess.TimeoutExpired:
            process.send_signal(2)  # as Ctrl-C, so that it stops its servers
            process.wait()
            verdict = "RAN OUT OF TIME; CuPy keeps what it compiled, so a second run goes further"
        with log:
            log.seek(0)
            print(f"== {name}: {verdict}\n{log.read()}", flush=True)
        failed += [name] * (verdict != "passed")
    return failed


def main():
    """Run the three parts, and exit with 1 if any failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all-dtypes", action="store_true", help="with no limit on the time")
    parser.add_argument("--double", action="store_true", help="rehearse on the double of CuPy")
    flags = parser.parse_args()
    if missing := [package for module, package in NEEDS.items() if not installed(module)]:
        sys.exit(f"gpu-check needs, in {sys.executable}: pip install {' '.join(missing)}")
    prelude = "from support import cupy_double; cupy_double.install(); " * flags.double
    command = ["-c", f"{prelude}from tensorwire_server.__main__ import main; main()"]
    deadline = time.monotonic() + CHECK_SECONDS
    if run_together({"a usable GPU": ["-c", prelude + PROBE]}, 60):
        sys.exit(1)

    jobs, shards = {"doctor": [*command, "doctor"]}, min(os.cpu_count() or 1, MOST_SHARDS)
    options = ["-q", "-p", "no:cacheprovider", "--tb=short", *["--gpu"] * (not flags.double)]
    jobs["jit tests"] = ["-m", "pytest", *options, "-m", "", "-k", "", JIT_TESTS]
    options += "-m", "cuda" if flags.all_dtypes else "cuda and not slow"
    options += [MODEL_TEST] * installed("hypothesis")
    for shard in range(shards):
        part = f"{shard + 1}/{shards}"
        jobs[f"tests {part}"] = ["-m", "pytest", *options, f"--shard={part}", *TESTS]
    patient = flags.all_dtypes or flags.double
    failed = run_together(jobs, 86_400 if patient else deadline - time.monotonic())
    benchmarks = ["benchmarks/gpu.py", *["--double"] * flags.double]
    failed += run_together({"benchmarks": benchmarks}, 86_400 if patient else BENCHMARK_SECONDS)
    print(f"Failed: {', '.join(failed)}." if failed else "All passed.")
    if flags.double:
        print("This was the test double, and no GPU.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
