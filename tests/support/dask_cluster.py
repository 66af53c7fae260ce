"""Real Dask worker processes, with everything on loopback."""

import contextlib

import dask
import psutil
from distributed import Client, LocalCluster

import tensorwire as tw

#: Given a host, Dask looks for no address of its own. The scheduler's HTTP server has no off
#: switch, and the workers' take the host.
LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


@contextlib.contextmanager
def cluster(workers, threads=1, **options):
    """A client of that many workers, each with a nanny."""
    with (
        LocalCluster(n_workers=workers, threads_per_worker=threads, **LOOPBACK, **options) as local,
        Client(local) as client,
    ):
        processes = map(psutil.Process, client.run(lambda: psutil.Process().pid).values())
        for process in psutil.Process(), *processes:
            hosts = {each.laddr.ip for each in process.net_connections() if not each.raddr}
            assert hosts == {"127.0.0.1"}
        yield client


def on_servers():
    return dask.config.set({"array.backend": "tensorwire"})


def counted(client, name):
    """One of the sessions' counts, summed over the workers."""
    return sum(client.run(lambda: getattr(tw.empty(0).device.session.stats(), name)).values())
