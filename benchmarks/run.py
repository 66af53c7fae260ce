"""tensorwire beside local NumPy, bare grpcio, Arrow Flight, RPyC and Dask, on loopback.

The rows of `tw.jit` have `jax.jit` and Numba beside them, where those are installed.
A row's contenders take turns, in an order that rotates from round to round, after one round that
warms them up. Every result is checked. The tables go to standard output, in Markdown.
On a machine with a GPU, the rows of gpu.py follow, against local CuPy and PyTorch.
"""

import argparse
import contextlib
import gc
import os
import platform
import shutil
import subprocess
import sys
import time

import grpc
import numpy as np

import compile_cost
import compilers
import memory
import report
from compilers import JAX, NUMBA
from contenders import JIT, NUMPY, UNFUSED, Contenders
from processes import HERE
from rows import ROWS

PAUSE_SECONDS = 0.15  # OpenBLAS's threads spin for a while after use, and frees are still going on


def measure(row, contenders, rounds, without):
    """The seconds of each contender in each round."""
    names = [name for name in row.contenders if name not in without]
    seconds, trials = {name: [] for name in names}, {}
    with contextlib.ExitStack() as stack:
        for name in names:
            local = name in (NUMPY, JAX, NUMBA)
            client = None if local else stack.enter_context(contenders.connect(name, row.delayed))
            trials[name] = stack.enter_context(contextlib.closing(row.trial(name, client)))
            next(trials[name])
        for _ in range(rounds):
            for name in names:
                gc.collect()
                time.sleep(PAUSE_SECONDS)
                seconds[name].append(next(trials[name]))
            names.append(names.pop(0))
    return seconds


def main():
    keys = [row.key for row in ROWS] + ["jit-cost"] + ["memory"] * (sys.platform == "linux")
    keys += ["gpu"] * bool(shutil.which("nvidia-smi"))
    groups = {
        "targets": [row.key for row in ROWS if any(each.speed or each.time for each in row.ratios)],
        "jit": [key for key in keys if key.startswith("jit-")],
    }
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "rows",
        nargs="*",
        metavar="ROW",
        help=f"targets, jit, or any of: {' '.join(keys)} (default: all)",
    )
    add("--rounds", type=int, default=5, help="timed rounds of each row (default: 5)")
    add("--without", action="append", default=[], metavar="CONTENDER", help=f"such as '{UNFUSED}'")
    add("--chart", metavar="FILE", help="draw the ratios in this .svg or .png file")
    arguments = parser.parse_args()
    chosen = {key for asked in arguments.rows or keys for key in groups.get(asked, [asked])}
    names = {name for row in ROWS for name in row.contenders}
    if unknown := (chosen - set(keys)) | (set(arguments.without) - names):
        parser.error(f"there is no such row or contender: {', '.join(sorted(unknown))}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    results, without = [], {*arguments.without, *({JAX, NUMBA} - {*compilers.installed()})}
    with Contenders() as contenders:
        for row in (row for row in ROWS if row.key in chosen):
            print(f"{row.title} ...", file=sys.stderr)
            results.append((row, measure(row, contenders, arguments.rounds, without)))
    print(
        f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, "
        f"NumPy {np.__version__}, grpcio {grpc.__version__}; rounds: {arguments.rounds}"
    )
    if eager := [(row, seconds) for row, seconds in results if JIT not in row.contenders]:
        print("", report.ratios(eager), "", report.figures(eager), sep="\n")
    if jitted := [(row, seconds) for row, seconds in results if JIT in row.contenders]:
        print("", report.compiled(jitted), "", report.figures(jitted), sep="\n")
    if results and arguments.chart:
        report.chart(results, arguments.chart)
    if "jit-cost" in chosen:
        print("", report.costs(compile_cost.measure(arguments.rounds)), sep="\n")
    if "memory" in chosen:
        print("", report.memory(memory.measure()), sep="\n")
    if "gpu" in chosen:
        print(flush=True)
        sys.exit(subprocess.call([sys.executable, HERE / "gpu.py"]))


if __name__ == "__main__":
    main()
