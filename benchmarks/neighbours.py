"""How long a quiet client waits beside each kind of careless neighbour, on one server.

The quiet client adds to a tiny array and reads it, pausing between two calls. Each row's median is
given as a ratio to its median beside an ordinary busy client, in the same run.
"""

import argparse
import collections
import contextlib
import multiprocessing
import sys
import time

import grpc
import numpy as np

import tensorwire as tw
from processes import tensorwire_server
from soak import probing
from tensorwire_api.v1 import service_pb2 as pb

MOST_RATIO, MOST_HEALTH_MS = 5, 1000
PAUSE_SECONDS = 0.005


# Each neighbour prepares, and then yields after each round of its work.
def ordinary(session):
    x = tw.ones(1024)
    while True:
        yield
        for _ in range(1000):
            x = x * 1.0 + 1.0


def missed_lookups(session):
    for number in range(1000):
        tw.publish(f"model/layer.{number}.weight", tw.ones(1))
    while True:
        yield
        with contextlib.suppress(tw.errors.NotFoundError):
            tw.lookup("model/layer.5.wieght")


def million_tensors(session):
    x, held = tw.ones(()), []
    while True:
        yield
        held += [x + 1.0 for _ in range(1000)]
        if len(held) >= 1_500_000:
            held.clear()


def failed_results(session):
    x, held = tw.broadcast_to(tw.ones(()), 2**34), collections.deque(maxlen=200_000)
    while True:
        yield
        held += [x + 1.0 for _ in range(1000)]


def huge_close(session):
    x = tw.ones(())
    held = [x + 1.0 for _ in range(1_500_000)]
    tw.synchronize(held[-1])
    yield
    session.close()


def wide_ops(session):
    parts = [tw.ones(()) for _ in range(60_000)]
    while True:
        yield
        parts.pop()  # so that each is planned anew
        tw.synchronize(tw.stack(parts))


def worst_requests(session):
    """16 MiB of the JSON that takes longest to parse, and then of the most that is accepted."""
    lists, numbers = (
        pb.CreateTensorRequest(name="x"),
        pb.CreateTensorRequest(name="x", replace=True),
    )
    lists.values.list_value.MergeFromString(b"\n\x022\x00" * (2**22 - 16))
    numbers.values.list_value.extend([1.5] * 1_000_000)
    messages = lists.SerializeToString(), numbers.SerializeToString()
    with grpc.insecure_channel(session.address, [("grpc.enable_http_proxy", 0)]) as channel:
        create = channel.unary_unary("/tensorwire.v1.TensorService/CreateTensor")
        while True:
            for message in messages:
                yield
                create.future(message).exception()


def endless_loop(session):
    x = tw.while_loop(lambda x: x[0] >= 0, lambda x: x * 0.5 + 1, tw.ones(64))
    while x is not None:
        yield
        time.sleep(0.1)


NEIGHBOURS = [
    ordinary,
    missed_lookups,
    million_tensors,
    failed_results,
    huge_close,
    wide_ops,
    worst_requests,
    endless_loop,
]


def neighbour(address, work, pipe):
    rounds = work(tw.connect(address))
    next(rounds)
    pipe.send("prepared")
    collections.deque(rounds, 0)
    pipe.send("finished")


def beside(work, seconds):
    """The quiet client's waits and those of health, in milliseconds."""
    context = multiprocessing.get_context("spawn")
    with (
        tensorwire_server() as (_, address),
        grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel,
        tw.connect(address, timeout=120),
    ):
        pipe, theirs = context.Pipe()
        process = context.Process(target=neighbour, args=(address, work, theirs))
        x, waits = tw.zeros(()), []
        float(x + 1)
        process.start()
        theirs.close()
        try:
            pipe.recv()
            end = time.monotonic() + seconds
            with probing(channel) as health:
                while time.monotonic() < end and not pipe.poll(PAUSE_SECONDS):
                    began = time.perf_counter()
                    float(x + 1)
                    waits.append(1000 * (time.perf_counter() - began))
            if pipe.poll():
                pipe.recv()  # which raises if the neighbour has failed
        finally:
            process.kill()
            process.join()
    return waits, health


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="for each row")
    parser.add_argument("rows", nargs="*", metavar="ROW", help="by default all")
    flags = parser.parse_args()
    print("| neighbour | median, ms | ratio | 99th percentile | longest | longest health check |")
    print("| --- |" + " ---: |" * 5)
    usual, missed = None, []
    for work in NEIGHBOURS:
        if flags.rows and work is not ordinary and work.__name__ not in flags.rows:
            continue
        waits, health = beside(work, flags.seconds)
        median, tail, longest = np.percentile(waits, [50, 99, 100])
        usual, name = usual or median, work.__name__.replace("_", " ")
        rest = " | ".join(f"{each:.0f}" for each in (tail, longest, max(health)))
        print(f"| {name} | {median:.2f} | {median / usual:.2f} | {rest} |", flush=True)
        if median > MOST_RATIO * usual or max(health) > MOST_HEALTH_MS:
            missed.append(name)
    sys.exit(f"past the targets: {', '.join(missed)}" if missed else None)


if __name__ == "__main__":
    main()
