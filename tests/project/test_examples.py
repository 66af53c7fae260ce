"""The examples, run as their users run them."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import heat
import tensorwire as tw
from support.harness import ROOT, clean_environment


def test_the_heat_solver_waits_only_when_it_is_read(session):
    plate = heat.cool(heat.hot_plate(tw, 128), 200)
    assert session.stats().round_trips == 0
    result = np.asarray(plate)
    assert session.stats().round_trips == 1
    np.testing.assert_array_equal(result, heat.cool(heat.hot_plate(np, 128), 200))
    decay = (1 - 1.6 * np.sin(np.pi / 258) ** 2) ** 200
    np.testing.assert_allclose(result, heat.hot_plate(np, 128) * decay, atol=1e-12)


def test_conjugate_gradients_solve_the_stencil(session):
    x = np.asarray(heat.steady_state(tw, 32))
    np.testing.assert_allclose(-heat.laplacian(np.pad(x, 1)), 1, atol=1e-6)


def test_the_demo():
    command = [sys.executable, ROOT / "examples/demo.py"]
    said = subprocess.check_output(command, text=True, env=clean_environment())
    assert "0 round trips" in said
    assert "ReshapeError (INVALID_ARGUMENT, INVALID_RESHAPED_TENSOR_SIZE)" in said


@pytest.mark.slow
def test_distilgpt2_gives_numpys_tokens_with_one_round_trip_each(session):
    import gpt2

    weights, tokenizer = gpt2.load_weights(), gpt2.load_tokenizer()
    prompt = [int(id_) for id_ in tokenizer.encode(gpt2.PROMPT).ids]
    model, before = gpt2.Model(tw, weights), session.stats().round_trips
    tokens = list(model.generate(prompt, 20))
    assert session.stats().round_trips - before == 20
    assert tokens == list(gpt2.Model(np, weights).generate(prompt, 20))


@pytest.mark.skipif(
    not shutil.which("grpcurl"), reason="grpcurl is not installed; conda-forge has it"
)
def test_the_grpcurl_walk_through(server):
    command = ["sh", ROOT / "examples/grpcurl.sh", server.address]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    steps = [step.partition("\n") for step in done.stdout.split("\n$ ")[1:]]
    replies = {asked: said for asked, _, said in steps}

    def reply(asked):
        return json.loads(replies[asked])

    assert "tensorwire.v1.TensorService" in replies["list"]
    assert reply("grpc.health.v1.Health/Check") == {"status": "SERVING"}
    assert reply('ReshapeTensor {"name":"a","shape":[3,-1]}')["shape"] == ["3", "2"]
    assert len(reply('SyncTensor {"name":"a","device":"cpu:1"}')["copies"]) == 2
    assert len(reply('ReleaseCopy {"name":"a","device":"cpu:1"}')["copies"]) == 1
    assert reply('ReadTensor {"name":"s"}')["values"] == [9, 12]
    assert reply('ReadTensor {"name":"tail"}')["values"] == [[3, 4], [5, 6]]
    assert [each["name"] for each in reply("ListTensors {}")["tensors"]] == ["a", "s", "tail"]
    assert reply("ListDevices {}")["devices"][0]["name"] == "cpu:0"
    refused = replies['ReshapeTensor {"name":"a","shape":[4]}']
    assert "Code: InvalidArgument" in refused
    assert '"reason": "INVALID_RESHAPED_TENSOR_SIZE"' in refused
    assert server.call("ListTensors") == {}
