"""The CUDA back end against the CuPy that the `cuda12` extra installs. `.venv` has `cuda13`'s."""

import sys
from pathlib import Path

import pytest

from support.deployments import output
from support.harness import ROOT

PINS = Path(__file__).with_name("cuda12.txt")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="CuPy is tested on Linux")
def test_its_names_signatures_and_errors_are_those_that_the_back_end_uses(tmp_path):
    output(
        sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path, "-r", PINS
    )
    on_the_path = {"PYTHONPATH": str(tmp_path)}
    version = output(sys.executable, "-c", "import cupy; print(cupy.__version__)", **on_the_path)
    assert f"cupy-cuda12x=={version}" in PINS.read_text()
    tests = "backends/test_cuda_errors.py", "backends/test_cuda.py", "kernels/test_cuda_ops.py"
    command = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"
    said = output(*command, *(ROOT / "tests/server" / each for each in tests), **on_the_path)
    assert "it comes with CuPy for CUDA 12" not in said
