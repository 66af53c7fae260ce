"""The three SciPy examples against local SciPy, in time and in resident memory. This needs Linux.

    python benchmarks/scipy_examples.py [ROUNDS] [EXAMPLE ...]

Each run has fresh processes, which first solve a small problem so that imports do not count. Memory
is the rise of the peak while the input is made and solved for; ours adds client and server.
"""

import importlib
import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from processes import tensorwire_server

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "examples"))
WARM_UP = {"segment_image": 1024, "filtered_spectrum": 500_000, "poisson": 64}


def resident(pids, field):
    texts = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(int(re.search(rf"{field}:\s*(\d+)", text)[1]) for text in texts) / 1024


def measure(name, address=None, server=None):
    example = importlib.import_module(name)
    if address:
        import tensorwire as xp
        from tensorwire import scipy

        xp.connect(address)
        xp.implicit_downloads("raise")
        read, wait = xp.read, xp.synchronize
    else:
        import numpy as xp
        import scipy.sparse.linalg

        read = wait = lambda *arrays: arrays
    read(*example.solve(xp, scipy, example.make(xp, WARM_UP[name])))
    pids = ["self", server] if server else ["self"]
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
    before = resident(pids, "VmRSS")
    wait(given := example.make(xp, example.SIZE))
    began = time.perf_counter()
    read(*example.solve(xp, scipy, given))
    return time.perf_counter() - began, resident(pids, "VmHWM") - before


def in_a_process(*arguments):
    return json.loads(subprocess.check_output([sys.executable, __file__, "--one", *arguments]))


def main(rounds=3, *names):
    print("| example | SciPy, s | ours, s | ratio (range) | SciPy, MiB | ours, MiB | ratio |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for name in names or WARM_UP:
        runs = []
        for _ in range(int(rounds)):
            with tensorwire_server("--device", "cpu:0") as (process, address):
                runs.append([*in_a_process(name), *in_a_process(name, address, str(process.pid))])
        theirs, their_memory, ours, our_memory = map(statistics.median, zip(*runs, strict=True))
        ratios = [run[2] / run[0] for run in runs]
        spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        memory = f"{their_memory:.0f} | {our_memory:.0f} | {our_memory / their_memory:.2f}"
        print(f"| `{name}.py` | {theirs:.2f} | {ours:.2f} | {spread} | {memory} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(measure(*sys.argv[2:])))
    else:
        main(*sys.argv[1:])
