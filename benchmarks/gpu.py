"""tensorwire on cuda:0 beside local CuPy, and PyTorch where it is installed.

Contenders take turns after a round that warms them up, and every result is checked. The exit code
is 1 if a target is missed. The language model has distilgpt2's shapes and random weights.
"""

import argparse
import contextlib
import importlib.util
import statistics
import sys
import time
import types

import numpy as np

import tensorwire as tw
from processes import HERE, serving

sys.path += [str(HERE.parent / "examples"), str(HERE.parent / "tests")]
import heat
from gpt2 import Model, gelu

FULL = types.SimpleNamespace(
    elements=2**28, side=8192, layers=6, width=768, words=50257, tokens=32, repeats=100, rounds=9
)
TINY = types.SimpleNamespace(
    elements=2**18, side=64, layers=1, width=24, words=50, tokens=3, repeats=2, rounds=1
)
OURS, CUPY, TORCH = "tensorwire", "CuPy", "PyTorch"


def repeated(step, size):
    """A trial. An element of each result is used, so that fusion cannot skip one as dead."""

    def trial():
        return float(sum(step().reshape(-1)[-1] for _ in range(size.repeats)))

    return trial


def fused_gelu(xp, size):
    x = xp.full((size.elements,), 0.75, dtype=xp.float32, **on_gpu(xp))
    return repeated(lambda: gelu(xp, x), size)


def copy(xp, size):
    x = xp.full((size.elements,), 0.75, dtype=xp.float32)
    y = xp.empty_like(x)
    return repeated(lambda: xp.copyto(y, x) or y, size)  # the driver's copy; `x.copy` is slower


def matmul(xp, size):
    # Random values, since a GPU runs hotter and slower on those than on constants.
    block = np.random.default_rng(0).normal(size=(size.side // 8,) * 2).astype("float16")
    x = xp.tile(xp.asarray(block, **on_gpu(xp)), (8, 8))
    return repeated(lambda: x @ x, size)


def softmax(xp, size):
    """As plain arithmetic, so that every contender has the same program."""
    x = xp.reshape(xp.linspace(0, 9, size.side**2, dtype=xp.float32), (size.side, size.side))

    def step():
        powers = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
        return powers / xp.sum(powers, axis=-1, keepdims=True)

    return repeated(step, size)


def heat_steps(side):
    def work(xp, size):
        plate = heat.hot_plate(xp, side)
        return lambda: float(heat.cool(plate.copy(), size.repeats)[side // 2, side // 2])

    return work


def op_and_read(xp, size):
    x = xp.ones(())
    return lambda: sum(float(x + x) for _ in range(size.repeats))


def decode(xp, size):
    rng, width = np.random.default_rng(0), size.width
    shapes = {"wte.weight": (size.words, width), "wpe.weight": (1024, width)}
    parts = {"ln_f": (width,)}
    for n in range(size.layers):
        parts |= {f"h.{n}.ln_1": (width,), f"h.{n}.ln_2": (width,)}
        parts |= {f"h.{n}.attn.c_attn": (width, 3 * width), f"h.{n}.attn.c_proj": (width, width)}
        parts |= {f"h.{n}.mlp.c_fc": (width, 4 * width), f"h.{n}.mlp.c_proj": (4 * width, width)}
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    weights = {name: rng.standard_normal(shape, "float32") / 50 for name, shape in shapes.items()}
    model = Model(xp, weights)
    return lambda: list(model.generate([1, 2, 3, 4, 5], size.tokens))


def on_gpu(xp):
    return {"device": "cuda:0"} if xp.__name__ == "torch" else {}


def measure(title, work, contenders, size, count):
    """Each contender's median seconds for one of the `count` steps of a trial."""
    trials = {name: work(xp, size) for name, xp in contenders.items()}
    seconds, answers = {name: [] for name in trials}, [trial() for trial in trials.values()]
    for turn in range(size.rounds):
        for name, trial in list(trials.items())[:: -1 if turn % 2 else 1]:
            start = time.perf_counter()
            answers.append(trial())
            seconds[name].append((time.perf_counter() - start) / count)
    for answer in answers:
        np.testing.assert_allclose(answer, answers[0], rtol=1e-2 * (work is not decode))
    for name, each in seconds.items():
        low, middle, high = (1e3 * pick(each) for pick in (min, statistics.median, max))
        print(f"| {title} | {name} | {middle:.3f} | {low:.3f} to {high:.3f} |", flush=True)
    return {name: statistics.median(each) for name, each in seconds.items()}


def compare(local, size):
    """Each target, with the ratio that was measured and the least that meets it."""
    both, rivals = {OURS: tw, CUPY: local}, {}
    if size is FULL and importlib.util.find_spec("torch"):
        import torch

        rivals = {TORCH: torch} if torch.cuda.is_available() else {}
    print("| work | contender | median, ms | range |\n| --- | --- | --- | --- |")
    fused = measure(f"GELU, {size.elements} float32", fused_gelu, both | rivals, size, size.repeats)
    copied = measure("a copy of the same", copy, {CUPY: local}, size, size.repeats)
    product = measure(f"{size.side}^3 float16 matmul", matmul, both | rivals, size, size.repeats)
    measure(f"softmax, {size.side} x {size.side}", softmax, both, size, size.repeats)
    for side in size.side // 2, 128:
        measure(f"heat step, {side} x {side}", heat_steps(side), both, size, size.repeats)
    measure("one op and a read", op_and_read, both, size, size.repeats)
    token = measure("a token of the language model", decode, both, size, size.tokens)
    return [
        ("GELU against local CuPy", fused[CUPY] / fused[OURS], 3),
        ("GELU against the copy's bandwidth", copied[CUPY] / fused[OURS], 0.8),
        ("matmul against local CuPy", product[CUPY] / product[OURS], 1 / 1.03),
        ("decoding against local CuPy", token[CUPY] / token[OURS], 1),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--double", action="store_true", help="rehearse, with NumPy as the rival")
    rehearsal = parser.parse_args().double
    prelude = f"import sys; sys.path += {sys.path[-1:]}; "
    prelude += "from support import cupy_double; cupy_double.install(); "
    code = prelude * rehearsal + "from tensorwire_server.__main__ import main; main()"
    with contextlib.ExitStack() as stack:
        flags = "--listen", "127.0.0.1:0", "--device", "cuda:0"
        _, address = stack.enter_context(serving("-c", code, *flags))
        print(f"On {stack.enter_context(tw.connect(address)).devices()[0].model}:\n")
        if rehearsal:
            compare(np, TINY)
            print("\nNumPy stood in for CuPy, so these times mean nothing.")
            return
        import cupy

        targets = compare(cupy, FULL)
    print("\n| speed | ratio | target | met |\n| --- | --- | --- | --- |")
    for title, ratio, least in targets:
        print(f"| {title} | {ratio:.2f} | {least:.2f} | {'yes' if ratio >= least else 'NO'} |")
    sys.exit(any(ratio < least for _, ratio, least in targets))


if __name__ == "__main__":
    main()
