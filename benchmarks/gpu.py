"""tensorwire on cuda:0 beside local CuPy and cupy.fuse, and PyTorch and JAX where they have a GPU.

Contenders take turns after a round that warms them up. The whole result of each one's last round is
compared with CuPy's, outside the timer. The exit code is 1 if a target is missed. The language
model has distilgpt2's shapes and random weights.
"""

import argparse
import contextlib
import importlib.util
import statistics
import sys
import time
import types
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import compilers
import gpu_work
import tensorwire as tw
from compilers import JAX
from gpu_work import CUPY, FUSE, JIT, OURS, TORCH
from processes import HERE, serving

FULL = types.SimpleNamespace(
    elements=2**28, side=8192, layers=6, width=768, words=50257, tokens=32, repeats=100, rounds=7
)
TINY = types.SimpleNamespace(
    elements=2**18, side=64, layers=1, width=24, words=50, tokens=4, repeats=3, rounds=1
)


class Contender(NamedTuple):
    name: str
    xp: types.ModuleType
    upload: Callable
    copy: Callable
    wait: Callable  # for a list of arrays to be computed
    compile: Callable = lambda function: function
    download: Callable = np.asarray


def find_contenders(local):
    """Each contender by name. In a rehearsal `local` is NumPy, and JAX may use the CPU."""
    ours = Contender(OURS, tw, tw.asarray, lambda x: x.copy(), lambda _: tw.synchronize())
    cupy = Contender(CUPY, local, local.asarray, local.copy, lambda _: None)
    fuse = cupy.compile
    if local is not np:
        cupy = cupy._replace(wait=lambda _: local.cuda.Device().synchronize())
        fuse = local.fuse  # it names its kernel after the function, so give it no lambda
    cupy = cupy._replace(download=lambda x: x)  # results are compared where CuPy's are
    found = [ours, ours._replace(name=JIT, compile=tw.jit)]
    found += [cupy, cupy._replace(name=FUSE, compile=fuse)]
    if local is not np and importlib.util.find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            means = lambda x: torch.asarray(x, device="cuda:0"), torch.clone
            on_gpu = Contender(TORCH, torch, *means, lambda _: torch.cuda.synchronize())
            found.append(on_gpu._replace(download=lambda x: x.cpu().numpy()))
    if JAX in compilers.installed():
        rival = compilers.load(JAX, gpu=local is not np)
        if local is np or rival.jax.default_backend() == "gpu":
            means = rival.upload, rival.jnp.copy, rival.wait, rival.jax.jit
            found.append(Contender(JAX, rival.jnp, *means))
    return {each.name: each for each in found}


def check(title, results, local, atol):
    """Compare on the GPU, since NumPy would take seconds for each gibibyte."""
    expected = [local.asarray(each) for each in results.pop(CUPY)[1]]
    for name, (who, arrays) in results.items():
        for want, got in zip(expected, arrays, strict=True):
            have = local.asarray(who.download(got))
            assert (have.dtype, have.shape) == (want.dtype, want.shape), (title, name)
            error = float(abs(have - want).max())
            assert error <= atol, f"{title}: {name} differs from CuPy by {error}"  # NaN fails too


def measure(title, work, contenders, rounds, count, atol):
    """Each contender's median seconds for one of the `count` steps of a trial."""
    (hosts, build), results = work, {}
    trials = {who.name: build(who) for who in contenders}
    uploads = {who.xp: who.upload for who in contenders}
    inputs = {xp: [upload(host) for host in hosts] for xp, upload in uploads.items()}
    seconds = {who.name: [] for who in contenders}
    for turn in range(1 + rounds):
        for who in contenders[:: -1 if turn % 2 else 1]:
            results[who.name] = None  # the pools can then reuse its memory
            arrays = [who.copy(each) for each in inputs[who.xp]]  # the work may write to them
            who.wait(arrays)
            start = time.perf_counter()
            arrays = trials[who.name](*arrays)
            if not all(isinstance(each, np.ndarray) for each in arrays):  # or it has waited
                who.wait(arrays)
            seconds[who.name] += [(time.perf_counter() - start) / count] * (turn > 0)
            results[who.name] = who, arrays
    check(title, results, results[CUPY][0].xp, atol)
    for name, each in seconds.items():
        low, middle, high = (1e3 * pick(each) for pick in (min, statistics.median, max))
        speed = statistics.median(seconds[CUPY]) / statistics.median(each)
        cells = title, name, f"{middle:.4f}", f"{low:.4f} to {high:.4f}", f"{speed:.2f}x"
        print(f"| {' | '.join(cells)} |", flush=True)
    return {name: statistics.median(each) for name, each in seconds.items()}


def compare(local, size):
    """Each target, with the ratio that was measured and the least that meets it."""
    found, side, compiled = find_contenders(local), size.side, (OURS, JIT, CUPY, FUSE, JAX)

    def row(title, work, names, atol=0, count=size.repeats):
        contenders = [found[name] for name in names if name in found]
        return measure(title, work, contenders, size.rounds, count, atol)

    print("| work | contender | median, ms | range | speed against CuPy |")
    print("| --- | --- | --- | --- | --- |")
    gelu = row(f"GELU, {size.elements} float32", gpu_work.gelu_steps(size), found, 5e-3)
    copy = row("a copy of the same", gpu_work.copies(size), [CUPY])
    product = row(f"{side}^3 float16 matmul", gpu_work.products(size), (OURS, CUPY, TORCH), 0.1)
    softmax = row(f"softmax, {side} x {side}", gpu_work.softmax_steps(size), compiled, 1e-4)
    row(
        f"heat step, {side // 2} x {side // 2}",
        gpu_work.heat_steps(side // 2, size),
        compiled,
        1e-12,
    )
    heat = row("heat step, 128 x 128", gpu_work.heat_steps(128, size), compiled, 1e-12)
    row("one op and a read", gpu_work.ops_and_reads(size), (OURS, CUPY))
    names = OURS, JIT, CUPY, JAX
    token = row("a token of the language model", gpu_work.decoding(size), names, count=size.tokens)
    return [
        ("GELU against local CuPy", gelu[CUPY] / gelu[OURS], 3),
        ("GELU against the copy's bandwidth", copy[CUPY] / gelu[OURS], 0.8),
        ("matmul against local CuPy", product[CUPY] / product[OURS], 1 / 1.03),
        ("decoding against local CuPy", token[CUPY] / token[OURS], 1),
        ("softmax under tw.jit against local CuPy", softmax[CUPY] / softmax[JIT], 3),
        ("heat, 128 x 128, under tw.jit against local CuPy", heat[CUPY] / heat[JIT], 3),
        ("decoding under tw.jit against local CuPy", token[CUPY] / token[JIT], 1.5),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--double", action="store_true", help="rehearse, with NumPy as the rival")
    rehearsal = parser.parse_args().double
    prelude = f"import sys; sys.path += {[str(HERE.parent / 'tests')]}; "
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
