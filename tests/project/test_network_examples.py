"""The example networks, run as a user runs them."""

import importlib.util
import re
import subprocess
import sys

import pytest

from support.harness import ROOT, clean_environment


def run_example(name, *arguments, **environment):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    done = subprocess.run(
        command, capture_output=True, text=True, env=clean_environment(**environment)
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_lenet_agrees_with_its_reference_in_float32_and_float16(server):
    printed = run_example("lenet.py", TENSORWIRE_ADDRESS=server.address)
    differences = dict(re.findall(r"(float\d+): greatest difference .*: (\S+)", printed))
    assert float(differences["float32"]) < 1e-5
    assert float(differences["float16"]) < 2e-3


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="the reference is PyTorch")
def test_resnet18_with_real_weights_agrees_with_pytorch():
    printed = run_example("resnet18.py", "--compare")
    assert float(re.search(r"PyTorch's logits: (\S+)", printed)[1]) < 1e-3
