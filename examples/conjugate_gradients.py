"""Conjugate gradients whose loop runs on the server, so that a whole solve is one round trip.

    python examples/conjugate_gradients.py

It is `heat.steady_state`, which reads its error at each iteration, with `tw.while_loop` in place of
the Python loop. The server is TENSORWIRE_ADDRESS or else a private one.
"""

import numpy as np

import tensorwire as tw
from heat import laplacian


@tw.jit
def solve(source, tolerance=1e-8):
    """The x whose negative Laplacian is `source`, with a cold edge, and the iterations taken."""
    n = source.shape[0]
    x, residual, padded = tw.zeros((n, n)), source.copy(), tw.zeros((n + 2, n + 2))
    direction = padded[1:-1, 1:-1]
    direction[...] = residual

    def unfinished(state):
        error, iterations = state
        return (error >= (tolerance * n) ** 2) & (iterations < 10 * n)

    def iterate(state):
        """The arrays are written in place, so only two numbers pass from one call to the next."""
        before, iterations = state
        pushed = -laplacian(padded)
        step = before / tw.sum(direction * pushed)
        x[...] += step * direction
        residual[...] -= step * pushed
        error = tw.sum(residual * residual)
        direction[...] = residual + error / before * direction
        return error, iterations + 1

    _, iterations = tw.while_loop(unfinished, iterate, (tw.sum(residual * residual), 0))
    return x, iterations


def main():
    rng = np.random.default_rng(0)
    with tw.connect() as session:
        for source in np.ones((32, 32)), rng.random((32, 32)):
            before = session.stats().round_trips
            x, iterations = solve(source)
            x = np.asarray(x)
            waits = session.stats().round_trips - before
            worst = np.abs(source + laplacian(np.pad(x, 1))).max()
            print(f"iterations: {int(iterations)}, round trips: {waits}, residual: {worst:.1e}")


if __name__ == "__main__":
    main()
