"""Compare the PyTorch device with the CPU on PyTorch's own samples of every op.

Each entry of OpInfo gets the worst outcome of its samples, once for its results and once for its
gradients. The exit status is 1 if any is wrong, or if a whole run passes too few.
"""

import argparse
import collections
import contextlib
import sys
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

import tensorwire as tw
import tensorwire.torch
from tensorwire._torch import fallback

DEVICE = "tensorwire"
LEAST = {"forward": 560, "gradients": 450}
OUTCOMES = ("passed", "fell back", "refused", "wrong", "not run")

# Their values are random, or whatever the memory held, so only shapes and dtypes are compared.
UNDEFINED = """
    bernoulli cauchy empty empty_like empty_permuted empty_strided exponential geometric log_normal
    multinomial new_empty new_empty_strided normal rand_like randint randint_like randn randn_like
    uniform nn.functional.alpha_dropout nn.functional.dropout nn.functional.dropout2d
    nn.functional.dropout3d nn.functional.feature_alpha_dropout.with_train
    nn.functional.fractional_max_pool2d nn.functional.fractional_max_pool3d pca_lowrank svd_lowrank
    resize_ resize_as_
"""
# Their vectors are open to a choice of signs, and of a basis past the rank.
SPECTRAL = ["linalg.eigh", "linalg.svd", "svd"]
# Of equal elements any may be chosen, so only the values are compared.
TIES = ["kthvalue", "mode", "topk"]


def moved(value, device, with_grad):
    """A copy with the same strides, and the same memory around it for `as_strided` to see."""
    if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
        return device
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout is not torch.strided:
        return value.to(device)
    memory = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).to(device, copy=True)
    copy = memory.as_strided(value.shape, value.stride(), value.storage_offset())
    copy = copy.conj() if value.is_conj() else copy
    return copy.detach().requires_grad_(with_grad and value.requires_grad)


def doubled(value):
    """A tensor of floats as float64."""
    is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
    return value.detach().double().requires_grad_(value.requires_grad) if is_float else value


def is_random(entry, sample):
    """Whether no two runs need give the same values."""
    drops = sample.kwargs.get("dropout_p") or "multi_head_attention" in entry.name
    is_rrelu = entry.name.endswith("rrelu") and sample.kwargs.get("training")
    return {entry.full_name, entry.name} & {*UNDEFINED.split()} or drops or is_rrelu


def invariants(name, factors):
    """The values, the matrix that the factors make, and the vectors' products with each other."""
    if name == "linalg.eigh":
        factors = factors[1], factors[0], factors[1].mH
    left, values, right = factors
    right, rank = right.mH if name == "svd" else right, values.shape[-1]
    product = left[..., :rank] * values[..., None, :] @ right[..., :rank, :]
    return [values, product, left.mH @ left, right @ right.mH]


def run(entry, sample, device, with_grad, *, precise=False):
    """The results of one sample on a device, or the gradients of its inputs."""
    first, values, settings = tree_map(
        lambda value: moved(doubled(value) if precise else value, device, with_grad),
        (sample.input, sample.args, sample.kwargs),
    )
    if entry.name == "tensor_split":  # which wants its indices on the CPU
        values = sample.args
    results = entry(first, *values, **settings)
    if not with_grad:
        found = tree_leaves(results)[: 1 if entry.name in TIES else None]
        return invariants(entry.name, found) if entry.name in SPECTRAL else found
    outputs = [
        each
        for each in tree_leaves(sample.output_process_fn_grad(results))
        if isinstance(each, torch.Tensor) and each.requires_grad
    ]
    inputs = [
        each
        for each in tree_leaves((first, values, settings))
        if isinstance(each, torch.Tensor) and each.requires_grad
    ]
    if not (outputs and inputs):
        return []
    source = torch.Generator().manual_seed(0)
    grads = [torch.rand(x.shape, generator=source).to(x.device, x.dtype) for x in outputs]
    grads = [x * (1 + 0.5j) if x.is_complex() else x for x in grads]
    return torch.autograd.grad(outputs, inputs, grads, materialize_grads=True)


def require_same(found, expected, by_value):
    """Raise AssertionError if they differ by more than rounding."""
    assert len(found) == len(expected), "the count of results differs"
    for ours, theirs in zip(found, expected, strict=True):
        if not isinstance(theirs, torch.Tensor):
            torch.testing.assert_close(ours, theirs, equal_nan=True)
            continue
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), "shapes or dtypes differ"
        if by_value and theirs.numel():
            digits, scale = {}, 1.0
            if theirs.is_floating_point() or theirs.is_complex():
                sizes = theirs.detach().to_dense().abs().nan_to_num(0, 0, 0)
                scale = max(float(sizes.max()), scale)
                share = max(1e-4, 8 * torch.finfo(theirs.dtype).eps)
                digits = {"rtol": 10 * share, "atol": share * scale}
            torch.testing.assert_close(ours, theirs, equal_nan=True, **digits)


def is_nearer_the_truth(found, expected, entry, sample, with_grad):
    """Whether ours agree with the CPU's in float64, so that its own rounding is what differs."""
    try:
        truths = run(entry, sample, "cpu", with_grad, precise=True)
        require_same(found, [x.to(y.dtype) for x, y in zip(truths, expected, strict=True)], True)
    except (AssertionError, RuntimeError, AttributeError):
        return False
    return True


def outcome_of(entry, dtype, with_grad, session):
    """The worst outcome among the entry's samples, and its cause."""
    worst = (-1, "the CPU takes none of its samples")
    torch.manual_seed(0)
    for number, sample in enumerate(entry.sample_inputs("cpu", dtype, requires_grad=with_grad)):
        try:
            expected = run(entry, sample, "cpu", with_grad)
        except (RuntimeError, AssertionError, TypeError):  # such as a sample that is for CUDA
            continue
        worst = max(worst, (0, ""))
        before = session.stats().implicit_downloads
        with warnings.catch_warnings(record=True) as told:
            warnings.simplefilter("always", tensorwire.torch.FallbackWarning)
            fallback._warned.clear()  # so that each sample tells of its own
            try:
                found = run(entry, sample, DEVICE, with_grad)
                found = [x.cpu() if isinstance(x, torch.Tensor) else x for x in found]
                torch.tensorwire.synchronize()
            except Exception as error:  # noqa: BLE001 (any error is a refusal)
                worst = max(worst, (2, f"{type(error).__name__}: {error}"))
                continue
        try:
            require_same(found, expected, by_value=not is_random(entry, sample))
        except AssertionError as error:
            if not is_nearer_the_truth(found, expected, entry, sample, with_grad):
                return "wrong", f"sample {number}: {error}"
        lacks = [x for x in told if x.category is tensorwire.torch.FallbackWarning]
        if lacks or session.stats().implicit_downloads > before:
            worst = max(worst, (1, str(lacks[0].message).split()[4] if lacks else ""))
    return OUTCOMES[worst[0]], worst[1]


def main():
    """Print each entry that has not passed, and the counts."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these entries, such as nn.functional.conv2d")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--only", choices=LEAST)
    options = parser.parse_args()
    dtype = getattr(torch, options.dtype)
    entries = [
        each
        for each in op_db
        if each.supports_dtype(dtype, "cpu")
        and (not options.names or {each.name, each.full_name} & {*options.names})
    ]
    warnings.simplefilter("ignore")
    is_fine = bool(entries)
    with contextlib.closing(tw.connect()) as session:
        for kind in [options.only] if options.only else LEAST:
            counts, with_grad = collections.Counter(), kind == "gradients"
            for entry in entries:
                if with_grad and not (entry.supports_autograd and dtype in entry.backward_dtypes):
                    continue
                outcome, cause = outcome_of(entry, dtype, with_grad, session)
                counts[outcome] += 1
                if outcome != "passed":
                    print(f"{kind}: {entry.full_name} {outcome}: {' '.join(cause.split())[:160]}")
            summary = ", ".join(f"{counts[each]} {each}" for each in OUTCOMES)
            print(f"{kind}, of {counts.total()}: {summary}", flush=True)
            is_whole = not options.names and dtype is torch.float32
            is_fine &= not counts["wrong"] and (not is_whole or counts["passed"] >= LEAST[kind])
    sys.exit(not is_fine)


if __name__ == "__main__":
    main()
