"""Pairs of servers, with fusion and without, and the preludes that let tests see inside them."""

import contextlib
import random
import re

import numpy as np

import tensorwire as tw
from support.harness import Server
from support.programs import RandomLoop, assert_same_bits
from tensorwire_api import dtypes

# With these, arrays of a few hundred elements make fusion groups of many tiles.
IN_MINIATURE = """
from tensorwire_server.compiler import fuse
from tensorwire_server.compiler.codegen import tiles
fuse.LEAST_SIZE, tiles._TILE_BYTES, tiles._TILES_A_TURN = 30, 512, 2
"""
# A closing session logs the most bytes that were charged at once, and each fused kernel's length.
OBSERVED = """
import logging
from tensorwire_server.compiler import codegen, lower
from tensorwire_server.memory.accounts import Account
from tensorwire_server.sessions import session
seen = {"peak": 0, "before": 0, "steps": []}
def charge(self, device, size, charge=Account.charge):
    charge(self, device, size)
    seen["before"], seen["peak"] = seen["peak"], max(seen["peak"], self.used)
def launch(self, *arguments, launch=lower.Compiled.launch):
    if failed := launch(self, *arguments):
        seen["peak"] = seen["before"]  # what was reserved for the later nodes was never taken
    return failed
def runner(program, device, runner=codegen.runner):
    run = runner(program, device)
    return lambda *arguments: seen["steps"].append(len(program.steps)) or run(*arguments)
def close(self, close=session.Session.close):
    logging.warning("peak %(peak)s steps %(steps)s", seen)
    seen.update(peak=0, steps=[])
    close(self)
Account.charge, lower.Compiled.launch = charge, launch
codegen.runner, session.Session.close = runner, close
"""
# Traces start at once, and a GPU's kernels are compiled in line. Both are counted in the log.
HASTY = """
import logging, types
from tensorwire_server.compiler import fuse
from tensorwire_server.sessions import loops, session, traces
loops.FIRST_LOOK, loops.LEAST_OPS["cpu"], traces.FUSED_AFTER["cuda"] = 2, 4, 2
loops._LONG, loops._ENOUGH_OPS = 12, 24
at_once = lambda target, **_: types.SimpleNamespace(start=target)
traces.threading = types.SimpleNamespace(Thread=at_once)
counts = {"replayed": 0, "saved": 0}
def apply(self, *arguments, apply=traces.Trace.apply):
    counts["replayed"] += self.ops * (done := apply(self, *arguments))
    if done and self._compiled.aliases:
        logging.warning("a flattened trace")
    return done
def fused(steps, *arguments, small, fused=fuse.fuse):
    counts["saved"] += len(steps) - len(fewer := fused(steps, *arguments, small=small))
    return fewer
def close(self, close=session.Session.close):
    logging.warning("replayed %(replayed)s saved %(saved)s", counts)
    counts.update(replayed=0, saved=0)
    close(self)
traces.Trace.apply, fuse.fuse, session.Session.close = apply, fused, close
"""
# Native code is compiled in line, and a closing session logs how often it was launched.
NATIVE = """
import logging, types
from tensorwire_server.compiler.codegen import native
from tensorwire_server.compiler.codegen.llvm.table import Table
from tensorwire_server.sessions import session, traces
native._later = lambda function, *arguments: function(*arguments)
at_once = lambda target, **_: types.SimpleNamespace(start=target)
traces.threading = types.SimpleNamespace(Thread=at_once)
launches = []
Table.launch = lambda *given, launch=Table.launch: launches.append(1) or launch(*given)
def close(self, close=session.Session.close):
    logging.warning("native launches %s", len(launches))
    launches.clear()
    close(self)
session.Session.close = close
"""
# After `NATIVE`: every group that can be is compiled, however small or rare.
EAGERLY = """
from tensorwire_server.compiler import codegen
native.WORTH_COMPILING, traces.FUSED_AFTER["cpu"], codegen._LAUNCH = 0, 2, 1
"""


def native_launches(server):
    """Those of the last session."""
    assert "Traceback" not in server.log
    return int(re.findall(r"native launches (\d+)", server.log)[-1])


def observed(server):
    """The last session's peak of bytes, and the steps of each fused kernel that it ran."""
    assert "Traceback" not in server.log
    peak, steps = re.findall(r"peak (\d+) steps \[(.*)\]", server.log)[-1]
    return int(peak), [int(each) for each in re.findall(r"\d+", steps)]


def counted(server):
    """The ops that the last session had replayed, and the launches that fusing saved."""
    assert "Traceback" not in server.log
    return tuple(map(int, re.findall(r"replayed (\d+) saved (\d+)", server.log)[-1]))


@contextlib.contextmanager
def with_and_without(*flags, prelude=""):
    with contextlib.ExitStack() as stack:
        servers = []
        for more in [], ["--no-fusion"]:
            servers.append(Server(*flags, *more, prelude=prelude + HASTY + OBSERVED))
            stack.callback(servers[-1].stop)
        yield servers


@contextlib.contextmanager
def agreeing(pair, kind, seed):
    """Runs a program on both servers, and compares its results. The block may check more."""
    results = []
    try:
        for number, server in enumerate(pair):
            with tw.connect(server.address):
                program = kind(seed, random.Random(f"{seed} {number}"))
                results.append(program.run())
            assert server.memory_used() == 0
        through_complex = any(each in dtypes.COMPLEX for each in program.kinds)
        for fused, alone in zip(*results, strict=True):
            assert_same_bits(fused, alone, through_complex)
        yield
    except AssertionError as error:
        error.add_note(f"seed {seed}")
        raise


def compare_random_loops(pair, seeds, kind=RandomLoop, slack=0):
    """The sums of `counted`. `slack` is for single numbers that are made ahead of a group."""
    totals = np.zeros(2, int)
    for seed in seeds:
        with agreeing(pair, kind, seed):
            assert observed(pair[0])[0] <= observed(pair[1])[0] + slack
            assert counted(pair[1]) == (0, 0)
        totals += counted(pair[0])
    return totals
