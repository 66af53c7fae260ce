"""A user's program, which must pass with the release at either end of the connection.

It takes the address of a server with a data folder and two devices, and checks its own results
against NumPy's. It uses only what release 0.1.0 has.
"""

import sys

import numpy as np

import tensorwire as tw
from tensorwire import errors

HOST = np.random.default_rng(0).random((24, 24)) + 24 * np.eye(24)


def changing_bounds(xp):
    a = xp.asarray(HOST.copy())
    for i in range(len(a)):
        for j in range(i):
            a[i, j] -= a[i, :j] @ a[:j, j]
            a[i, j] /= a[j, j]
        a[i, i:] -= a[i, :i] @ a[:i, i:]
    return [a, *(a[-i - 1, i::2] + 1 for i in range(24)), *(a[i:3:-1, 0] for i in range(30))]


def changing_sizes(xp):
    cache, results = xp.zeros((0, 4)), []
    for n in range(1, 60):
        cache = xp.concatenate([cache, xp.full((1, 4), n / 7)])
        weights = xp.arange(n) * xp.ones(n) + xp.zeros((n,)) + xp.linspace(0, 1, n)
        results.append(weights @ cache + cache.reshape(2 * n, 2).sum() + xp.eye(n).sum())
        results.append(xp.roll(weights, n // 2) + xp.tile(weights, 2)[n:])
    return results


def numpy_scalars(xp):
    x, counts = xp.ones(5, dtype="float32"), xp.arange(5, dtype="int8")
    results = []
    for i in np.arange(40):
        x = x * np.float32(1 + i / 64) - HOST[i % 24, 0].astype("float32")
        counts[i % 5] = np.int8(i)
        results += x + np.float64(i), np.int16(i) * counts, x[i % 5] * np.complex64(1j * i)
        results += (counts > 9) & np.bool_(i % 2), counts + int(i), x[: i % 5] * float(i)
    return results


def views_and_writes(xp):
    grid = xp.zeros((300, 300))
    inner, edge = grid[1:-1, 1:-1], grid.T[0]
    edge[...] = 1
    for _ in range(30):
        inner[...] = 0.25 * (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:])
    before = grid.copy()
    grid[1:] += grid[:-1]
    grid[grid > 1.5] = -1
    grid[[3, 5], 2] = xp.asarray([7.0, 8.0])
    xp.multiply(edge, 3, out=edge)
    return [before, grid, inner, edge]


def uploads(xp):
    large = np.arange(700_000.0)  # too large to travel inside a batch
    return [xp.asarray(large)[::-1] + large, xp.asarray(HOST.T) * HOST, xp.asarray([True, False])]


def same(ours, theirs):
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-5, strict=True)


def raised(kind, action):
    try:
        action()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def here():
    return sys._getframe(1).f_lineno


def errors_name_their_lines():
    x, picks = tw.arange(8.0), []
    for i in range(60):
        where = tw.asarray([0, 1]) + (99 if i == 50 else i % 4)
        picked, line = x[where], here()
        picks.append(picked * 2)
    error = raised(errors.IndexOutOfRangeError, picks[50].numpy)
    assert f"program.py:{line})" in str(error), error
    same(picks[51], np.array([6.0, 8.0]))
    error, line = raised(errors.LinAlgError, lambda: tw.linalg.inv(tw.zeros((2, 2)))), here()
    assert f"program.py:{line})" in str(error), error
    for i in range(8):
        x[i] + 1
    raised(errors.IndexOutOfRangeError, lambda: x[8])
    raised(errors.ShapeError, lambda: x[:3] + x[:4])


def names_files_and_devices(session):
    tw.publish("total", tw.zeros(3))
    with tw.connect(session.address):
        total = tw.lookup("total")
        for i in range(30):
            total[i % 3] += i
    same(tw.lookup("total"), np.array([135.0, 145.0, 155.0]))
    raised(errors.NotFoundError, lambda: tw.lookup("absent"))
    session.save("kept.npz", {"x": tw.asarray(HOST)})
    same(session.load("kept.npz")["x"].to_device("cpu:1"), HOST)
    assert [device.name for device in session.devices()] == ["cpu:0", "cpu:1"]


if __name__ == "__main__":
    with tw.connect(sys.argv[1], timeout=60) as session:
        for part in changing_bounds, changing_sizes, numpy_scalars, views_and_writes, uploads:
            for ours, theirs in zip(part(tw), part(np), strict=True):
                same(ours, theirs)
        errors_name_their_lines()
        names_files_and_devices(session)
    print(tw.__file__)
