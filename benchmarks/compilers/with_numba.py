"""The programs as loops for Numba, which show what code that is written for one task can reach.

Large loops use every core. Sums may be reordered, as under `tw.jit`, which lets LLVM vectorise
them; there is no other fast-math.
"""

import math

import numba
import numpy as np

from programs import SOFTENING, TOLERANCE

_OPTIONS = {"fastmath": {"reassoc"}, "error_model": "numpy"}
_serial, _parallel = numba.njit(**_OPTIONS), numba.njit(parallel=True, **_OPTIONS)
_THREADED_ELEMENTS = 2**17  # below about this many, waking threads costs more than they save

upload = np.copy


def wait(result):
    return result


@_parallel
def gelu(x):
    """With (1 + tanh z) / 2 as 1 / (1 + exp -2z): Numba vectorises neither, and exp is faster."""
    y = np.empty_like(x)
    scale, cubic = np.float32(-2 * math.sqrt(2 / math.pi)), np.float32(0.044715)
    for i in numba.prange(len(x)):
        y[i] = x[i] / (np.float32(1) + np.exp(scale * (x[i] + cubic * x[i] * x[i] * x[i])))
    return y


@_parallel
def softmax(x):
    y = np.empty_like(x)
    for i in numba.prange(len(x)):
        row, powers = x[i], y[i]
        top, total = row[0], np.float32(0)
        for j in range(len(row)):
            top = max(top, row[j])
        for j in range(len(row)):
            powers[j] = np.exp(row[j] - top)
        for j in range(len(row)):
            total += powers[j]
        for j in range(len(row)):
            powers[j] /= total
    return y


@_parallel
def gravity(places, masses):
    pulls = np.empty_like(places)
    x, y, z = places[:, 0].copy(), places[:, 1].copy(), places[:, 2].copy()
    for i in numba.prange(len(masses)):
        ax = ay = az = 0.0
        for j in range(len(masses)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            square = dx * dx + dy * dy + dz * dz + SOFTENING
            weight = masses[j] / (square * math.sqrt(square))
            ax, ay, az = ax + weight * dx, ay + weight * dy, az + weight * dz
        pulls[i, 0], pulls[i, 1], pulls[i, 2] = ax, ay, az
    return pulls


@_serial
def _laplacian(u, i, j):
    """At the inner point (i, j). No index can be negative, so none is tested for wrapping round."""
    return u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2] - 4.0 * u[i + 1, j + 1]


def _cool(u, steps):
    """Each step writes the other of two plates. Returns the one that was written last."""
    new = np.empty_like(u)
    new[0], new[-1], new[:, 0], new[:, -1] = u[0], u[-1], u[:, 0], u[:, -1]
    for _ in range(steps):
        for i in numba.prange(u.shape[0] - 2):
            row = np.int64(i)  # `prange` counts unsigned, and adding 1 to that would give a float
            for j in range(u.shape[1] - 2):
                new[row + 1, j + 1] = u[row + 1, j + 1] + 0.2 * _laplacian(u, row, j)
        u, new = new, u
    return u


_cool_small, _cool_large = _serial(_cool), _parallel(_cool)


def cool(u, steps):
    return (_cool_small if u.size < _THREADED_ELEMENTS else _cool_large)(u, steps)


@_serial
def solve(source):
    n = len(source)
    x, residual, pushed = np.zeros((n, n)), source.copy(), np.empty((n, n))
    padded = np.zeros((n + 2, n + 2))
    padded[1:-1, 1:-1] = residual
    error = np.sum(residual * residual)
    for _ in range(10 * n):
        curvature = 0.0
        for i in range(n):
            for j in range(n):
                pushed[i, j] = -_laplacian(padded, i, j)
                curvature += padded[i + 1, j + 1] * pushed[i, j]
        step, before, error = error / curvature, error, 0.0
        for i in range(n):
            for j in range(n):
                x[i, j] += step * padded[i + 1, j + 1]
                residual[i, j] -= step * pushed[i, j]
                error += residual[i, j] * residual[i, j]
        if error < (TOLERANCE * n) ** 2:
            break
        for i in range(n):
            for j in range(n):
                padded[i + 1, j + 1] = residual[i, j] + error / before * padded[i + 1, j + 1]
    return x
