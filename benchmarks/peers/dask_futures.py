"""Dask's futures, with the scheduler and one worker in one process."""

import asyncio
import logging
import operator

import distributed

from peers import announce

HOST = "127.0.0.1"

# Dask would find its own address by aiming a socket at a public one.
assert callable(distributed.utils._get_ip)
distributed.utils._get_ip = lambda *_, **__: HOST


class Client:
    def __init__(self, address, direct=False):
        """`direct` lets data skip the scheduler, and so any relay that stands before it."""
        self._client = distributed.Client(
            f"tcp://{address}", set_as_default=False, direct_to_workers=direct
        )

    def upload(self, array):
        return self._client.scatter(array, hash=False)

    def download(self, handle):
        return handle.result()

    def chain(self, x, step, count):
        for _ in range(count):
            x = self._client.submit(operator.add, x, step, pure=False)
        return x, x.result()

    def close(self):
        self._client.close()


async def serve():
    # With the dashboard off there is still an HTTP listener, by default on every interface.
    local = {"host": HOST, "port": 0, "dashboard": False, "dashboard_address": f"{HOST}:0"}
    async with (
        distributed.Scheduler(**local) as scheduler,
        distributed.Worker(scheduler.address, nthreads=1, memory_limit=0, **local),
    ):
        announce(scheduler.port)
        await scheduler.finished()


if __name__ == "__main__":
    logging.disable(logging.INFO)
    asyncio.run(serve())
