"""Train a small classifier on handwritten digits, and publish it so that it outlives the server.

    tensorwire-server --data-dir data &
    TENSORWIRE_ADDRESS=127.0.0.1:50051 python examples/publish_classifier.py

The data is UCI's "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak, from
scikit-learn's copy. examples/serve_classifier.sh goes on to kill the server, and to call it again.
"""

import sys
from pathlib import Path

from sklearn.datasets import load_digits

import tensorwire as tw
import tensorwire.numpy as np

TRAINING_ROWS, HIDDEN, STEPS, RATE = 1500, 32, 400, 0.5


def forward(weights, pixels):
    w1, b1, w2, b2 = weights
    hidden = np.maximum(pixels / 16 @ w1 + b1, 0)
    return hidden, tw.nn.softmax(hidden @ w2 + b2, axis=1)


@tw.jit
def descend(weights, pixels, wanted):
    hidden, probability = forward(weights, pixels)
    outer = (probability - wanted) / len(pixels)
    inner = outer @ weights[2].T * (hidden > 0)
    slopes = pixels.T / 16 @ inner, inner.sum(0), hidden.T @ outer, outer.sum(0)
    for weight, slope in zip(weights, slopes, strict=True):
        weight -= RATE * slope


def main():
    images, labels = load_digits(return_X_y=True)
    pixels, digits = np.asarray(images, dtype="float32"), np.asarray(labels)
    rng = np.random.default_rng(0)
    shapes = (64, HIDDEN), HIDDEN, (HIDDEN, 10), 10
    weights = [0.1 * rng.standard_normal(shape, dtype="float32") for shape in shapes]
    wanted = np.eye(10, dtype="float32")[digits[:TRAINING_ROWS]]
    for _ in range(STEPS):
        descend(weights, pixels[:TRAINING_ROWS], wanted)

    def classify(pixels):
        probability = forward(weights, pixels)[1]
        return {"digit": probability.argmax(axis=1), "probability": probability.max(axis=1)}

    tw.publish_function("digits", classify, pixels[:8], batched=True, persist=True, replace=True)

    found = tw.lookup_function("digits")(pixels[TRAINING_ROWS:])["digit"]
    print(f"right on {(found == digits[TRAINING_ROWS:]).mean():.0%} of {len(found)} unseen digits")
    if len(sys.argv) > 1:  # a file for one of those, to call it with
        Path(sys.argv[1]).write_text(str(images[-1:].tolist()))
        print(f"the last of them is {labels[-1]}")


if __name__ == "__main__":
    main()
