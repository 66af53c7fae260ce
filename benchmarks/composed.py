"""The drop-in's composed functions on a million elements, against NumPy's time and memory.

A time is the best of some rounds, in turn with NumPy's, and ends when the result exists on the
server. Memory is the server's resident peak above its inputs, against NumPy's allocated peak. So
that a round trip or a page does not decide a ratio, NumPy counts as at least 1 ms and 1 MiB.
Every result is checked. Arguments choose the calls that contain them. This needs Linux.
"""

import os
import re
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np

import tensorwire as tw
import tensorwire.numpy
from processes import serving, tensorwire_server

ROUNDS, TARGET, MIB = 5, 3, 2**20
#: A server that leaves glibc's settings alone. Its own would keep freed memory resident.
UNTUNED = """
import runpy, tensorwire_server.backends.cpu as cpu
cpu._GLIBC = None
runpy.run_module("tensorwire_server", run_name="__main__")
"""
CALLS = """
angle(z); append(x, y); apply_over_axes(np.sum, m, [0, 1]); argpartition(x, 9)[9]; argwhere(mask)
array_equal(x, x); average(x, weights=y); bartlett(10**6); blackman(10**6); block([[m, m], [m, m]])
choose(few, [x, y, 0]); clip(x, 0, 1); column_stack([x, y]); compress(mask, x); convolve(x, short)
copyto(out, x, where=mask); corrcoef(m); correlate(x, short, "same"); cov(m, aweights=y[:1000])
cross(points, points[::-1]); deg2rad(x); delete(x, 5); delete(x, n[:1000]); digitize(x, edges)
divmod(x, y); ediff1d(x, 0); extract(mask, x); fill_diagonal(out.reshape(1000, -1), 0); fix(x)
float_power(y, x); fmax(x, y); fmod(x, y); fmod(n, 7); fromfunction(np.add, (1000, 1000))
geomspace(1, 9, 10**6); gradient(m); gradient(x, rising); hamming(10**6); heaviside(x, 0.5)
histogram(x, "auto"); histogram2d(x, y); histogramdd(points); i0(x); indices((1000, 1000))
insert(x, 5, 0); insert(x, n[:1000], 0); interp(x, edges, edges); intersect1d(n, n + 9)
isposinf(x); kaiser(10**6, 5); kron(m[:100, :100], m[:10, :10]); lcm(n, 12); lexsort((x, few))
linspace(x[0], y[0], 10**6); logaddexp2(x, y); logspace(0, 1, 10**6); mean(x, where=mask)
meshgrid(m[0], m[1]); mgrid[:1000, 0:1:1000j]; modf(x); nan_to_num(x); nanmax(x, initial=0)
packbits(mask); pad(m, 9, "mean"); pad(m, 9, "linear_ramp"); partition(x, 9)[9]
piecewise(x, [x < 0], [np.sin, 1]); place(out, mask, short); polyfit(x, y, 3); polyval(short, x)
put(out, n, 1); put_along_axis(out, n, 1, 0); putmask(out, mask, short); r_[x, 0, y]
quantile(x, 0.5, method="inverted_cdf", weights=y); ravel_multi_index((n, few), (10**6, 3))
resize(short, 10**6); select([x < 0, mask], [x, y]); setdiff1d(n, n + 9); setxor1d(n, n + 9)
sinc(x); sort_complex(x); spacing(x); take(x, n, mode="wrap"); trapezoid(x, rising); tri(1000)
trim_zeros(x); triu_indices(1400); union1d(n, n + 9); unique(few.reshape(-1, 4), axis=0)
unpackbits(octets); unravel_index(n, (100, 100, 100)); unwrap(x * 3); vander(x[:100_000], 10)
var(x, where=mask); add.at(out, n, x); add.reduceat(x, starts); maximum.accumulate(x)
maximum.at(out, n, x); logaddexp.reduce(x); subtract.outer(m[0], m[1]); transpose(m).flat[::2]
"""


def inputs():
    rng, count = np.random.default_rng(0), 10**6
    x, y = rng.normal(size=count), rng.uniform(0.5, 2, count)
    return {
        "x": x,
        "y": y,
        "z": x + 1j * y,
        "m": x.reshape(1000, -1),
        "points": x[1:].reshape(-1, 3),
        "out": np.zeros(count),
        "mask": y > 1.25,
        "n": rng.integers(count, size=count),
        "few": rng.integers(3, size=count),
        "octets": rng.integers(256, size=count, dtype="uint8"),
        "rising": y.cumsum(),
        "starts": np.arange(0, count, 10),
        "edges": np.linspace(-4, 4, 100),
        "short": y[:9],
    }


def run(call, names):
    """The result, with `out`, and the seconds that it took."""
    names["out"][...] = 0
    tw.synchronize()
    start = time.perf_counter()
    result = eval(f"np.{call}", names)
    if names["np"] is not np:
        tw.synchronize()
    return (result, names["out"]), time.perf_counter() - start


def check(found, expected):
    if isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            check(*pair)
    elif expected is not None:
        np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-6, atol=1e-9)


def seconds(call, ours, theirs):
    check(run(call, ours)[0], run(call, theirs)[0])
    return np.min([[run(call, names)[1] for names in (ours, theirs)] for _ in range(ROUNDS)], 0)


def resident(pid, field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def peaks(call, ours, theirs, server):
    run(call, ours)  # which compiles and loads what it needs
    tw.synchronize()
    Path(f"/proc/{server}/clear_refs").write_text("5")  # forgets the peak so far
    before = resident(server, "VmRSS")
    run(call, ours)
    tracemalloc.start()
    run(call, theirs)
    allocated = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return resident(server, "VmHWM") - before, allocated


def measure(calls, with_memory):
    theirs = inputs()
    server = (
        serving("-c", UNTUNED, "--listen", "127.0.0.1:0") if with_memory else tensorwire_server()
    )
    with server as (process, address), tw.connect(address):
        ours = {name: tw.asarray(value) for name, value in theirs.items()}
        ours["np"], theirs["np"] = tensorwire.numpy, np
        if with_memory:
            return [peaks(call, ours, theirs, process.pid) for call in calls]
        return [seconds(call, ours, theirs) for call in calls]


def main():
    calls = [each.strip() for each in re.split("[;\n]", CALLS.strip())]
    calls = [call for call in calls if any(word in call for word in sys.argv[1:] or [""])]
    times = measure(calls, with_memory=False)
    os.environ["MALLOC_MMAP_THRESHOLD_"] = str(MIB // 4)  # so that freed arrays leave the process
    rows = zip(calls, times, measure(calls, with_memory=True), strict=True)
    print("| call | NumPy, ms | time | memory |\n| --- | --- | --- | --- |")
    ratios = []
    for call, (our_time, their_time), (our_peak, their_peak) in rows:
        time_, memory = our_time / max(their_time, 1e-3), our_peak / max(their_peak, MIB)
        ratios.append((time_, memory))
        if max(time_, memory) > TARGET or sys.argv[1:]:
            print(f"| `{call}` | {1e3 * their_time:.1f} | {time_:.1f}x | {memory:.1f}x |")
    within, (time_, memory) = sum(max(each) <= TARGET for each in ratios), np.median(ratios, 0)
    print(f"\n{within} of {len(calls)} are within {TARGET}x in both.")
    print(f"The medians are {time_:.2f}x the time and {memory:.2f}x the memory.")


if __name__ == "__main__":
    main()
