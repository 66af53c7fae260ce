"""What metrics cost the op stream: a chain of tiny ops with them on and being scraped, against off.

A second server with them off shows how far two equal servers differ in the same run.
"""

import argparse
import contextlib
import multiprocessing
import re
import socket
import statistics
import time
import urllib.request

import tensorwire as tw
from processes import tensorwire_server

OFF, AGAIN, ON = "off", "off, a second server", "on and scraped"


def scrape(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/metrics", timeout=60) as reply:
        return reply.read().decode()


def keep_scraping(port, every, measuring, count):
    """In a process of its own, as Prometheus is, and only while that server is being measured."""
    while measuring.wait():
        scrape(port)
        count.value += 1
        time.sleep(every)


def rate(address, ops):
    with tw.connect(address):
        x = tw.zeros(16)
        tw.synchronize()
        began = time.perf_counter()
        for _ in range(ops):
            x = x + 1
        assert float(x[0]) == ops
        return ops / (time.perf_counter() - began)


def measure(rounds, ops, every):
    """Each server's rate in each round, and how many scrapes there were."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = {OFF: (), AGAIN: (), ON: ("--metrics-listen", f"127.0.0.1:{port}")}
    spawn = multiprocessing.get_context("spawn")
    measuring, count = spawn.Event(), spawn.Value("i")
    with contextlib.ExitStack() as stack:
        addresses = {
            name: stack.enter_context(tensorwire_server("--device", "cpu:0", *more))[1]
            for name, more in flags.items()
        }
        scraper = spawn.Process(target=keep_scraping, args=(port, every, measuring, count))
        scraper.start()
        stack.callback(scraper.kill)
        names, rates = list(flags), {name: [] for name in flags}
        for turn in range(rounds + 1):
            for name in names[turn % 3 :] + names[: turn % 3]:
                (measuring.set if name == ON else measuring.clear)()
                rates[name].append(rate(addresses[name], ops))
        counted = float(re.search(r"^tensorwire_ops_total\S* (\S+)", scrape(port), re.M)[1])
        assert counted >= (rounds + 1) * ops
        assert count.value
    return {name: found[1:] for name, found in rates.items()}, count.value  # the first warms up


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--ops", type=int, default=200_000, help="in each round")
    parser.add_argument("--every", type=float, default=1.0, help="seconds between scrapes")
    arguments = parser.parse_args()
    rates, scrapes = measure(arguments.rounds, arguments.ops, arguments.every)
    print("| metrics | ops/s, median | against off: median (least to most) |\n| --- | --- | --- |")
    for name, found in rates.items():
        ratios = [ours / base for ours, base in zip(found, rates[OFF], strict=True)]
        spread = f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"| {name} | {statistics.median(found):,.0f} | {spread * (name != OFF)} |")
    print(f"\n{arguments.rounds} rounds of {arguments.ops:,} ops; {scrapes} scrapes")


if __name__ == "__main__":
    main()
