"""The examples, run as their users run them."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
import scipy.sparse.linalg

import conjugate_gradients
import filtered_spectrum
import gpt2
import heat
import poisson
import segment_image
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


def run_example(name, **environment):
    command = [sys.executable, ROOT / "examples" / name]
    return subprocess.check_output(command, text=True, env=clean_environment(**environment))


def test_the_compiled_heat_steps_are_one_op_a_call_and_agree_with_numpy(server):
    said = run_example("heat.py", TENSORWIRE_ADDRESS=server.address)
    assert "200 steps were sent as 2 ops" in said
    assert float(re.search(r"differs by (\S+)", said)[1]) < 1e-12


def test_the_compiled_solver_takes_one_round_trip(server):
    said = run_example("conjugate_gradients.py", TENSORWIRE_ADDRESS=server.address)
    solves = re.findall(r"iterations: (\d+), round trips: (\d+), residual: (\S+)", said)
    (few, _, first_residual), (more, waits, second_residual) = solves
    assert 32 < int(few) < int(more) < 320  # one trace, whose loop follows its data
    assert waits == "1"
    assert max(float(first_residual), float(second_residual)) < 1e-6


def test_the_compiled_solver_agrees_with_the_plain_one(session):
    x, _ = conjugate_gradients.solve(tw.ones((12, 12)))
    np.testing.assert_allclose(np.asarray(x), heat.steady_state(np, 12), rtol=1e-7)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    ("example", "size"), [(segment_image, 192), (filtered_spectrum, 20_000), (poisson, 30)]
)
def test_a_scipy_example_downloads_nothing_and_agrees_with_scipy(session, example, size):
    given = example.make(np, size)
    found = example.solve(tw, tw.scipy, tw.asarray(given))
    assert session.stats().bytes_downloaded <= 8  # a count
    for ours, theirs in zip(found, example.solve(np, scipy, given), strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs, 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "said"), [("segment_image", "2304 cells"), ("filtered_spectrum", "at 1000 Hz")]
)
def test_a_scipy_example_runs_at_its_full_size(server, name, said):
    assert said in run_example(f"{name}.py", TENSORWIRE_ADDRESS=server.address)


def small_language_model(width=24, words=50):
    """Random weights for one layer."""
    shapes = {"ln_f": (width,), "h.0.ln_1": (width,), "h.0.ln_2": (width,)}
    shapes |= {"h.0.attn.c_attn": (width, 3 * width), "h.0.attn.c_proj": (width, width)}
    shapes |= {"h.0.mlp.c_fc": (width, width), "h.0.mlp.c_proj": (width, width)}
    shapes |= {"wte": (words, width), "wpe": (32, width)}
    rng = np.random.default_rng(0)
    weights = {f"{name}.weight": rng.standard_normal(shape) for name, shape in shapes.items()}
    return weights | {f"{name}.bias": np.zeros(shape[-1]) for name, shape in shapes.items()}


def test_one_trace_decodes_every_token_of_every_text_of_a_length(session):
    traced, weights = [], small_language_model()

    class Watched(gpt2.CompiledModel):
        def _predict(self, ids, caches, place):
            traced.append(ids.shape)
            return super()._predict(ids, caches, place)

    model = Watched(weights)
    for prompt in [1, 2, 3], [7, 5, 9]:
        expected, before = list(gpt2.Model(np, weights).generate(prompt, 12)), session.stats()
        assert len(set(expected)) > 3
        assert list(model.generate(prompt, 12)) == expected
        assert traced == [(3,), (1,)]
    assert session.stats().round_trips - before.round_trips == 12


def test_the_demo():
    said = run_example("demo.py")
    assert "0 round trips" in said
    assert "ReshapeError (INVALID_ARGUMENT, INVALID_RESHAPED_TENSOR_SIZE)" in said


@pytest.mark.slow
@pytest.mark.parametrize("compiled", [False, True])
def test_distilgpt2_gives_numpys_tokens_with_one_round_trip_each(session, compiled):
    weights, tokenizer = gpt2.load_weights(), gpt2.load_tokenizer()
    prompt = [int(id_) for id_ in tokenizer.encode(gpt2.PROMPT).ids]
    model = gpt2.CompiledModel(weights) if compiled else gpt2.Model(tw, weights)
    before = session.stats().round_trips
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
