"""The resident memory of a client and its server, both fresh processes. This needs Linux."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import tensorwire as tw
from contenders import SHARED, TENSORWIRE, our_server

OPS, BULK_MIB = 1_000_000, 256
FLAT_MIB, EXTRA_MIB = 4, 64


def _resident(server, field="VmRSS"):
    """MiB in the client and in the server."""
    texts = (Path(f"/proc/{pid}/status").read_text() for pid in ("self", server))
    return np.array([int(re.search(rf"{field}:\s*(\d+)", text)[1]) for text in texts]) / 1024


def _tiny_ops(server):
    x, marks = tw.zeros(16), []
    for count in OPS // 10, OPS:  # the first tenth fills queues and caches
        for _ in range(count):
            x = x + 1
        tw.synchronize()
        marks.append(_resident(server))
    assert float(x[0]) == OPS + OPS // 10
    return {"growth over a million tiny ops": marks[1] - marks[0]}


def _new_bounds(server):
    x, marks = tw.ones(2 * OPS), []
    for steps in range(OPS // 30), range(OPS // 30, OPS // 30 + OPS // 3):
        for i in steps:
            y = x[i : 2 * i + 1][-1] + 1
        assert float(y) == 2
        marks.append(_resident(server))
    return {"growth over a million ops with ever-new bounds": marks[1] - marks[0]}


def _transfers(server):
    def peak(work):
        for pid in "self", server:
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
        return work(), _resident(server, "VmHWM") - before

    host = np.arange(BULK_MIB * 2**17, dtype=np.float64)
    assert float(tw.asarray(1.0) + 1) == 2
    before = _resident(server)
    x, up = peak(lambda: tw.asarray(host))
    back, down = peak(x.numpy)
    assert np.array_equal(back, host)
    return {
        f"peak beyond the array, {BULK_MIB} MiB up": up - (0, BULK_MIB),
        f"peak beyond the array, {BULK_MIB} MiB down": down - BULK_MIB,
    }


def measure():
    """Yield a title, the contender, the client's MiB, the server's, and the target for each."""
    for work, name, target in (
        ("ops", TENSORWIRE, FLAT_MIB),
        ("bounds", TENSORWIRE, FLAT_MIB),
        ("transfers", TENSORWIRE, EXTRA_MIB),
        ("transfers", SHARED, EXTRA_MIB),
    ):
        with our_server(name) as (process, address):
            command = [sys.executable, __file__, work, address, str(process.pid)]
            for title, sides in json.loads(subprocess.check_output(command)).items():
                yield title, name, *sides, target


if __name__ == "__main__":
    with tw.connect(sys.argv[2]):
        works = {"ops": _tiny_ops, "bounds": _new_bounds, "transfers": _transfers}
        found = works[sys.argv[1]](sys.argv[3])
    print(json.dumps({title: sides.tolist() for title, sides in found.items()}))
