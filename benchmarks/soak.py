"""Many clients on one server for a bounded time, with kills, cancels and reloads. All is checked.

Exits non-zero on a wrong value, an error in a client, or a leak. Times are reported, not judged.
"""

import argparse
import collections
import contextlib
import itertools
import multiprocessing.connection
import os
import random
import signal
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc

import tensorwire as tw
from processes import tensorwire_server
from tensorwire_api.v1 import service_pb2, service_pb2_grpc

MIB = 2**20
GRACE_SECONDS = 2
TOKEN = "a-token-for-the-soak"
RESIDENT_SLACK = 64 * MIB  # thread stacks, BLAS's buffers and caches, all of which are bounded
SHARED_SIZES = (16, 300_000)  # written under the server's lock, and outside it


def tiny_ops(rng):
    host = rng.integers(0, 1000, 16)
    x = tw.asarray(host)
    for step in range(100):
        x, host = (x * 3 + step) % 1009, (host * 3 + step) % 1009
    return np.array_equal(np.asarray(x), host)


def writes(rng):
    x, host = tw.zeros((32, 32)), np.zeros((32, 32))
    for row, column, value in rng.integers(0, 32, (40, 3)).tolist():
        x[row] += value
        x[:, column] = x[row]
        host[row] += value
        host[:, column] = host[row].copy()  # NumPy misses this overlap
    return np.array_equal(np.asarray(x), host)


def matmul(rng):
    a, b = rng.integers(-8, 8, (2, 256, 256)).astype("float32")  # so that the product is exact
    return np.array_equal(np.asarray(tw.asarray(a) @ tw.asarray(b)), a @ b)


def bulk(rng):
    host = np.arange(rng.integers(MIB // 4, 2 * MIB), dtype="int32") + rng.integers(2**20)
    return np.array_equal(np.asarray(tw.asarray(host)[::-1]), host[::-1])


def shared(rng):
    """Everyone adds to the same tensors. Each op is atomic, so all their elements stay equal."""
    x = tw.lookup(f"shared{rng.choice(SHARED_SIZES)}")
    before = int(x[0])
    x += 1
    seen = np.asarray(x)
    return seen.min() == seen.max() > before


@tw.jit
def _iterate(x, steps):
    x[...] = tw.fori_loop(0, steps, lambda step, x: (x * 3 + step) % 1009, x)


def compiled(rng):
    host, steps = rng.integers(0, 1000, rng.choice([16, 5000])), int(rng.integers(1, 50))
    _iterate(x := tw.asarray(host), tw.asarray(steps))
    for step in range(steps):
        host = (host * 3 + step) % 1009
    return np.array_equal(np.asarray(x), host)


def cancels(rng):
    """Each array has all of its writes, or else reads as cancelled."""
    arrays = [tw.zeros(size, dtype="int64") for size in (16, *SHARED_SIZES)]
    for _ in range(20):
        for x in arrays[1:]:
            x += 1
    _iterate(arrays[0], tw.asarray(2**62))
    time.sleep(rng.uniform(0, 0.05))
    arrays[0].device.session.cancel()
    outcomes = []
    for x in arrays:
        try:
            outcomes.append(set(np.asarray(x).tolist()))
        except tw.errors.CancelledError:
            outcomes.append(None)
    return outcomes[0] is None and all(each in (None, {20}) for each in outcomes)


JOBS = [tiny_ops, writes, matmul, bulk, shared, compiled, cancels]


def client(address, seed, deadline, report):
    """Run jobs until the deadline. `report` is its own pipe, so a kill harms no other client."""
    rng = np.random.default_rng(seed)
    try:
        with tw.connect(address, token=TOKEN, timeout=120):
            while time.time() < deadline:
                job = JOBS[rng.integers(len(JOBS))]
                report.send(job.__name__ if job(rng) else "wrong")
    except Exception:  # noqa: BLE001
        traceback.print_exc()
        report.send("failed")


def run_clients(address, flags):
    """Counts of the jobs done, of those that went wrong, and of the clients killed."""
    context = multiprocessing.get_context("forkserver")  # forks of a process with no channel open
    context.set_forkserver_preload(["__main__", "tensorwire"])
    counts, running = collections.Counter(), {}
    rng, seeds, deadline = random.Random(flags.seed), itertools.count(), time.time() + flags.seconds

    def start():
        pipe, report = context.Pipe(duplex=False)
        seed = flags.seed, next(seeds)
        running[pipe] = context.Process(target=client, args=(address, seed, deadline, report))
        running[pipe].start()
        report.close()

    try:
        for _ in range(flags.clients):
            start()
        next_kill, killed = time.time(), set()
        while running and time.time() < deadline + 180:
            for pipe in multiprocessing.connection.wait(running, 0.1):
                try:
                    counts[pipe.recv()] += 1
                except (EOFError, OSError):
                    process = running.pop(pipe)
                    process.join()
                    counts["failed"] += process.exitcode != 0 and process not in killed
                    pipe.close()
            if running and next_kill < time.time() < deadline:
                killed.add(victim := rng.choice(list(running.values())))
                victim.kill()
                start()
                next_kill = time.time() + rng.expovariate(1 / flags.kill_every)
    finally:
        for process in running.values():
            process.kill()
    counts.update(killed=len(killed), failed=len(running))
    return counts


@contextlib.contextmanager
def probing(channel):
    """Check health all the while, and yield the list of the milliseconds that each check took."""
    check, times, done = health_pb2_grpc.HealthStub(channel).Check, [], threading.Event()

    def probe():
        while not done.wait(0.05):
            started = time.perf_counter()
            check(health_pb2.HealthCheckRequest())
            times.append(1000 * (time.perf_counter() - started))

    thread = threading.Thread(target=probe, daemon=True)
    thread.start()
    try:
        yield times
    finally:
        done.set()
        thread.join()


def reload_until(done, server, address, tokens):
    """Give a guest one token after another, and count those whose sessions ended as they should."""
    revoked, guest = 0, None
    while True:
        number = revoked + (guest is not None)
        tokens.with_suffix(".new").write_text(f"team {TOKEN}\nguest {TOKEN}-{number}\n")
        tokens.with_suffix(".new").replace(tokens)
        if number % 2:  # and otherwise it must notice by itself
            server.send_signal(signal.SIGHUP)
        deadline = time.monotonic() + 60
        with contextlib.suppress(tw.errors.AuthenticationError):
            while guest is not None:
                if float(guest + 1) != number or time.monotonic() > deadline:
                    raise RuntimeError("a guest read a wrong value, or outlived its token")
                time.sleep(0.05)
        revoked += guest is not None
        if done.wait(1.5):
            return revoked
        while True:
            with contextlib.suppress(tw.errors.AuthenticationError):  # not reloaded yet
                tw.connect(address, token=f"{TOKEN}-{number}", timeout=120)
                break
            if time.monotonic() > deadline:
                raise RuntimeError("a new token was not accepted")
        guest = tw.full((), float(number))


def soak(flags, tokens):
    """Report on the soak, and return what went wrong."""
    tokens.write_text(f"team {TOKEN}\n")
    settings = "--session-grace", str(GRACE_SECONDS), "--token-file", tokens
    header, done = [("authorization", f"Bearer {TOKEN}")], threading.Event()
    with (
        tensorwire_server(*flags.server, *settings) as (server, address),
        ThreadPoolExecutor(1) as reloader,
        grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        stub, process = service_pb2_grpc.TensorServiceStub(channel), psutil.Process(server.pid)

        def memory():
            devices = stub.ListDevices(service_pb2.ListDevicesRequest(), metadata=header).devices
            info = process.memory_info()  # `shared` is libraries' code, such as LLVM's 65 MiB
            return sum(x.memory_used for x in devices), info.rss - getattr(info, "shared", 0)

        used_before, resident_before = memory()
        with tw.connect(address, token=TOKEN):
            for size in SHARED_SIZES:
                tw.publish(f"shared{size}", tw.zeros(size, dtype="int64"))
        reloads = reloader.submit(reload_until, done, server, address, tokens)
        try:
            with probing(channel) as times:
                counts = run_clients(address, flags)
        finally:
            done.set()
        revoked = reloads.result()
        stub.DeleteAllTensors(service_pb2.DeleteAllTensorsRequest(), metadata=header)
        time.sleep(GRACE_SECONDS + 5)  # the server gives memory back once it has been idle
        used, resident = memory()
    median, tail = np.percentile(times, [50, 99])
    print(f"{flags.clients} clients for {flags.seconds:g} s on {os.cpu_count()} cores")
    print("jobs:", ", ".join(f"{counts[job.__name__]} {job.__name__}" for job in JOBS))
    print(
        f"clients killed: {counts['killed']}; failed: {counts['failed']}; tokens revoked: {revoked}"
    )
    print(f"wrong values: {counts['wrong']}")
    print(f"{len(times)} health checks: median {median:.1f} ms, 99th percentile {tail:.1f} ms")
    print(f"memory in use: {used_before} bytes before, {used} after")
    print(f"resident data: {resident_before / MIB:.0f} MiB before, {resident / MIB:.0f} MiB after")
    faults = {
        "wrong values": counts["wrong"],
        "clients failed": counts["failed"],
        "tensors leaked": used,
        "resident memory leaked": resident > resident_before + RESIDENT_SLACK,
    }
    return [fault for fault, found in faults.items() if found]


def cost_with(live, flags, ops=20_000):
    """Seconds an op, and the server's bytes a tensor, with this many tensors alive."""
    with tensorwire_server(*flags.server) as (server, address), tw.connect(address):
        process, x = psutil.Process(server.pid), tw.zeros(16)

        def chain():
            started, y = time.perf_counter(), x
            for _ in range(ops):
                y = y + 1
            if float(y[0]) != ops:
                sys.exit("wrong values")
            return (time.perf_counter() - started) / ops

        chain()
        before = process.memory_info().rss
        held = [x + 1 for _ in range(live)]
        tw.synchronize()
        each = (process.memory_info().rss - before) / len(held)
        return min(chain() for _ in range(5)), each


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--kill-every", type=float, default=2, help="mean seconds between kills")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("server", nargs="*", help="flags for the server, after --")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        faults = soak(flags, Path(folder, "tokens"))
    for live in 10_000, 100_000:
        seconds, size = cost_with(live, flags)
        print(f"{live:,} live tensors: {seconds * 1e6:.2f} us an op, {size:.0f} bytes a tensor")
    sys.exit(", ".join(faults) or None)


if __name__ == "__main__":
    main()
