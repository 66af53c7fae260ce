"""What `tw.profile` adds to the time of a few programs, entering and leaving its block included.

python benchmarks/profiling.py [ROUNDS]
"""

import contextlib
import statistics
import sys
import time

import numpy as np

import tensorwire as tw
from processes import tensorwire_server


def tiny_ops():
    x = tw.zeros(16)
    for _ in range(50_000):
        x = x * 0.5 + 1


def waits():
    x = tw.zeros(16)
    for _ in range(1500):
        float((x + 1)[0])


def uploads():
    x, host = tw.zeros(16), np.ones(16)
    for _ in range(10_000):
        x = x + host


def large_ops():
    x = tw.ones(2_000_000)
    for _ in range(40):
        y = tw.sqrt(x) * 0.5
        x = y + x.mean()


def seconds(program, context):
    began = time.perf_counter()
    with context():
        program()
    tw.synchronize()
    return time.perf_counter() - began


def main(rounds=15):
    print("| program | plain, s | profiled, times that (range) |\n| --- | ---: | ---: |")
    for flags, programs in (
        ([], [tiny_ops, waits, uploads, large_ops]),
        (["--no-fusion"], [tiny_ops]),
    ):
        with tensorwire_server("--device", "cpu:0", *flags) as (_, address), tw.connect(address):
            for program in programs:
                program()
                contexts = contextlib.nullcontext, tw.profile
                runs = [[seconds(program, each) for each in contexts] for _ in range(int(rounds))]
                ratios = [profiled / plain for plain, profiled in runs]
                name = " ".join([*program.__name__.split("_"), *(f"under `{x}`" for x in flags)])
                spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
                print(f"| {name} | {statistics.median(x for x, _ in runs):.2f} | {spread} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
