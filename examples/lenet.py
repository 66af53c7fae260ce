"""A LeNet forward pass on a tensorwire server, in float32 and float16, checked against SciPy.

    python examples/lenet.py

The weights and the 28 x 28 pictures are random. The server is `TENSORWIRE_ADDRESS`, or else a
private one.
"""

import sys

import numpy as np
import scipy.ndimage
import scipy.signal
import scipy.special

import tensorwire as tw

LAYERS = {"conv1": (20, 1, 5, 5), "conv2": (50, 20, 5, 5), "fc1": (500, 800), "fc2": (10, 500)}
#: With the usual alpha of 1e-4 the normalisation would hardly show in the result.
LRN = {"size": 5, "alpha": 0.1, "beta": 0.75, "k": 1.0}
TOLERANCES = {"float32": 1e-5, "float16": 2e-3}


def lenet(weights, x):
    """The probability of each of ten classes, for pictures of shape (N, 1, 28, 28)."""
    x = tw.nn.max_pool2d(tw.nn.conv2d(x, *weights["conv1"]), 2)
    x = tw.nn.max_pool2d(tw.nn.conv2d(x, *weights["conv2"]), 2)
    x = tw.nn.relu(tw.nn.linear(tw.reshape(x, (x.shape[0], -1)), *weights["fc1"]))
    x = tw.nn.local_response_norm(x, **LRN)
    return tw.nn.softmax(tw.nn.linear(x, *weights["fc2"]))


def reference(weights, picture):
    """The same for one picture, here, in float64."""
    x = picture.astype("float64")
    for filters, bias in weights["conv1"], weights["conv2"]:
        x = np.concatenate([scipy.signal.correlate(x, f, "valid", "direct") for f in filters])
        x += bias[:, None, None]
        x = x.reshape(len(x), x.shape[1] // 2, 2, -1, 2).max(axis=(2, 4))
    (first, first_bias), (second, second_bias) = weights["fc1"], weights["fc2"]
    x = np.maximum(first @ x.ravel() + first_bias, 0)
    mean_square = scipy.ndimage.uniform_filter1d(x * x, LRN["size"], mode="constant")
    x /= (LRN["k"] + LRN["alpha"] * mean_square) ** LRN["beta"]
    return scipy.special.softmax(second @ x + second_bias)


def random_layer(rng, shape, dtype):
    weight = rng.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape)
    return weight.astype(dtype), rng.normal(0, 0.1, shape[0]).astype(dtype)


def main():
    with tw.connect():
        for dtype, tolerance in TOLERANCES.items():
            rng = np.random.default_rng(0)
            weights = {name: random_layer(rng, shape, dtype) for name, shape in LAYERS.items()}
            pictures = rng.normal(size=(4, 1, 28, 28)).astype(dtype)
            on_server = {name: [*map(tw.asarray, layer)] for name, layer in weights.items()}
            found = np.asarray(lenet(on_server, tw.asarray(pictures)))
            difference = np.abs(found - [reference(weights, each) for each in pictures]).max()
            print(f"{found.dtype}: greatest difference from the reference: {difference:.2e}")
            if not difference <= tolerance:
                sys.exit(f"that is over the tolerance of {tolerance}")


if __name__ == "__main__":
    main()
