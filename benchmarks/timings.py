"""`tw.benchmark` beside a hand-made timing that waits for the result, and one that drops it.

python benchmarks/timings.py [ROUNDS]
"""

import contextlib
import io
import statistics
import sys
from time import perf_counter

import tensorwire as tw
from processes import tensorwire_server

RUNS = 15


def steps(x):
    for _ in range(1000):
        x = x * 0.5 + 1
    return x


WORK = {
    "`exp` of 4M float64": (tw.exp, 2**22),
    "matmul, 512 x 512": (lambda x: x @ x, (512, 512)),
    "2,000 tiny ops": (steps, 16),
    "one tiny op": (tw.exp, 16),
}


def by_hand(call):
    times = []
    for _ in range(1 + RUNS):
        began = perf_counter()
        call()
        times.append(perf_counter() - began)
    return statistics.median(times[1:])


def one_round(f, x):
    """Each timing as a ratio to the hand-made one that came just before it, and that one."""

    def waited():
        tw.synchronize(f(x))

    def dropped():
        f(x)
        tw.synchronize()

    hand = by_hand(waited)
    with contextlib.redirect_stdout(io.StringIO()):
        ours = tw.benchmark(f, x, runs=RUNS).seconds
    return hand, ours / hand, by_hand(waited) / hand, by_hand(dropped) / hand


def main(rounds=15):
    print("| work | by hand, ms | `tw.benchmark` | by hand again | with the result dropped |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with tensorwire_server("--device", "cpu:0") as (_, address), tw.connect(address):
        for name, (f, shape) in WORK.items():
            x = tw.random.default_rng(0).random(shape)
            hand, *ratios = zip(*(one_round(f, x) for _ in range(int(rounds))), strict=True)
            cells = (f"{statistics.median(r):.2f} ({min(r):.2f} to {max(r):.2f})" for r in ratios)
            print(f"| {name} | {1000 * statistics.median(hand):.2f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
