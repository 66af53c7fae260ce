"""The heat equation on a square plate, and conjugate gradients on the same stencil.

    python examples/heat.py

The functions run the same on `numpy` and on `tensorwire`, and `main` compiles one with `tw.jit`.
The server is TENSORWIRE_ADDRESS or else a private one.
"""

import numpy as np

import tensorwire as tw


def laplacian(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4.0 * u[1:-1, 1:-1]


def hot_plate(xp, n):
    """The lowest sine mode on n x n inner points, with a cold edge."""
    wave = xp.sin(xp.linspace(0.0, xp.pi, n + 2))
    return wave[:, None] * wave[None, :]


def cool(u, steps):
    """Explicit steps, in place. Nothing is read, so nothing waits."""
    for _ in range(steps):
        u[1:-1, 1:-1] += 0.2 * laplacian(u)
    return u


def steady_state(xp, n, tolerance=1e-8):
    """The x whose negative Laplacian is 1, with a cold edge. Each iteration reads one number."""
    x, residual, padded = xp.zeros((n, n)), xp.ones((n, n)), xp.zeros((n + 2, n + 2))
    direction = padded[1:-1, 1:-1]
    direction[...] = residual
    error = xp.sum(residual * residual)
    for _ in range(10 * n):
        pushed = -laplacian(padded)
        step = error / xp.sum(direction * pushed)
        x += step * direction
        residual -= step * pushed
        error, before = xp.sum(residual * residual), error
        if float(error) < (tolerance * n) ** 2:
            return x
        direction *= error / before
        direction += residual
    raise RuntimeError("conjugate gradients did not converge")


def main():
    with tw.connect() as session:
        compiled = tw.jit(cool)  # `steps` is no array, so it is a constant of the trace
        plate = hot_plate(tw, 128)
        before = session.stats().ops
        for _ in range(2):  # only the first call runs `cool`, to trace it
            compiled(plate, 100)
        print(f"200 steps were sent as {session.stats().ops - before} ops")
        difference = np.abs(np.asarray(plate) - cool(hot_plate(np, 128), 200)).max()
        print(f"NumPy's plate differs by {difference}")


if __name__ == "__main__":
    main()
