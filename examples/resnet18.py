"""ResNet-18 with real weights (timm/resnet18.a1_in1k), computed on a tensorwire server.

    python examples/resnet18.py [--batch 2] [--compare]

It needs `huggingface_hub` and `safetensors`, and `--compare` needs `torch`. The pictures are drawn
here, so the classes that they get mean little. The server is `TENSORWIRE_ADDRESS`, or else a
private one.
"""

import argparse
import sys
import time

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import tensorwire as tw

MODEL = "timm/resnet18.a1_in1k"
TOLERANCE = 1e-3


def resnet18(nn, weights, x):
    """The logits of a batch. `nn` is `tensorwire.nn` or `torch.nn.functional`."""

    def conv_norm(x, conv, norm, stride=1):
        filters = weights[f"{conv}.weight"]
        x = nn.conv2d(x, filters, stride=stride, padding=filters.shape[-1] // 2)
        statistics = "running_mean", "running_var", "weight", "bias"
        return nn.batch_norm(x, *(weights[f"{norm}.{name}"] for name in statistics))

    def block(x, name, stride):
        y = nn.relu(conv_norm(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = conv_norm(y, f"{name}.conv2", f"{name}.bn2")
        if stride > 1:
            x = conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return nn.relu(x + y)

    x = nn.relu(conv_norm(x, "conv1", "bn1", stride=2))
    x = nn.max_pool2d(x, 3, stride=2, padding=1)
    for layer, stride in enumerate((1, 2, 2, 2), start=1):
        x = block(x, f"layer{layer}.0", stride)
        x = block(x, f"layer{layer}.1", 1)
    features = nn.avg_pool2d(x, x.shape[-2:])[:, :, 0, 0]
    return nn.linear(features, weights["fc.weight"], weights["fc.bias"])


def pictures(count):
    """Coloured rings and stripes, 224 pixels square, normalised as ImageNet's pictures were."""
    down, across = np.mgrid[-1:1:224j, -1:1:224j]
    rings, stripes, phase = np.random.default_rng(0).uniform(0, 24, (3, count, 3, 1, 1))
    rgb = (1 + np.sin(rings * np.hypot(down, across) + stripes * across + phase)) / 2
    mean, deviation = np.reshape([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], (2, 3, 1, 1))
    return ((rgb - mean) / deviation).astype("float32")


def torch_logits(weights, batch):
    import torch

    tensors = {name: torch.tensor(value) for name, value in weights.items()}
    return resnet18(torch.nn.functional, tensors, torch.tensor(batch)).numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch", type=int, default=2, help="how many pictures")
    parser.add_argument("--compare", action="store_true", help="check the logits against PyTorch")
    arguments = parser.parse_args()
    if arguments.batch < 1:
        parser.error("--batch must be at least 1")
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    batch = pictures(arguments.batch)

    with tw.connect() as session:
        on_server = {name: tw.asarray(value) for name, value in weights.items()}
        x = tw.asarray(batch)
        tw.synchronize()
        ops, started = session.stats().ops, time.perf_counter()
        found = resnet18(tw.nn, on_server, x)
        logits = np.asarray(found)
        seconds = time.perf_counter() - started
        print(f"{session.stats().ops - ops} ops on {x.device} in {seconds:.2f} s")
        chances, classes = map(np.asarray, tw.top_k(tw.nn.softmax(found), 3))

    for place, row in enumerate(zip(classes, chances, strict=True)):
        best = ", ".join(f"class {label} ({p:.1%})" for label, p in zip(*row, strict=True))
        print(f"picture {place}: {best}")
    if arguments.compare:
        difference = np.abs(logits - torch_logits(weights, batch)).max()
        print(f"greatest difference from PyTorch's logits: {difference:.2e}")
        if not difference <= TOLERANCE:
            sys.exit(f"that is over the tolerance of {TOLERANCE}")


if __name__ == "__main__":
    main()
