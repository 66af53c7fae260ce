"""Real Dask worker processes, each bound to a server that cannot hold the array."""

import contextlib
import logging
import signal

import numpy as np
import pytest

import tensorwire as tw
from support.harness import MIB, Server, cpus, eventually
from support.watching import Authority
from tensorwire import errors

da = pytest.importorskip("dask.array")

import distributed  # noqa: E402

from support.dask_cluster import cluster, counted, on_servers  # noqa: E402
from tensorwire.dask import Plugin  # noqa: E402

pytestmark = pytest.mark.slow

LIMIT, SHAPE, CHUNKS = 90 * MIB, (393_216, 32), (8192, 32)  # 96 MiB, in 48 chunks
TOKEN = "a-token-that-no-log-may-show"


@contextlib.contextmanager
def bound(count, *flags, token=None, **options):
    with contextlib.ExitStack() as stack:
        servers = []
        flags += "--memory-limit", LIMIT, "--session-grace", 1
        for _ in range(count):  # which share cores, where BLAS's threads would wait for each other
            servers.append(Server(*flags, OPENBLAS_NUM_THREADS="1"))
            stack.callback(servers[-1].stop)
        client = stack.enter_context(cluster(count, **options))
        client.register_plugin(Plugin([each.address for each in servers], token=token))
        yield client, servers


@pytest.fixture(scope="module")
def three():
    with bound(3) as made:
        yield made


@pytest.fixture
def client(three):
    client, servers = three
    yield client
    client.cancel([distributed.Future(key, client) for key in client.futures])
    eventually(lambda: not any(each.memory_used() for each in servers))


def random_array(shape=SHAPE):
    with on_servers():
        return da.random.default_rng(7).normal(1, 1, shape, chunks=CHUNKS)


@pytest.fixture(scope="module")
def host(shared_server):
    """The same values, drawn on a server that has room, for NumPy to compute on."""
    with tw.connect(shared_server.address):
        return random_array().to_backend("numpy").compute(scheduler="threads")


def worker_of(client, server):
    addresses = client.run(lambda: tw.empty(0).device.session.address)
    return next(worker for worker, address in addresses.items() if address == server.address)


def test_a_mean_matches_numpy_and_downloads_under_a_hundredth(client, three, host):
    before = counted(client, "bytes_downloaded"), counted(client, "bytes_uploaded")
    x = random_array().persist()
    distributed.wait(x)
    held = [each.memory_used() for each in three[1]]
    assert 0 < min(held) <= max(held) <= LIMIT < x.nbytes <= sum(held)
    mean = x.mean(axis=0).compute()
    assert type(mean) is np.ndarray
    np.testing.assert_allclose(mean, host.mean(axis=0))
    downloaded = counted(client, "bytes_downloaded") - before[0]
    print(f"downloaded {downloaded} of {x.nbytes} bytes")
    assert mean.nbytes <= downloaded < x.nbytes / 100
    assert counted(client, "bytes_uploaded") - before[1] < x.nbytes / 100


def test_a_matmul_matches_numpy(client, host):
    x, weights = random_array(), np.arange(64.0).reshape(32, 2)
    gram, projected = da.compute(x.T @ x, x @ weights)
    np.testing.assert_allclose(gram, host.T @ host)
    np.testing.assert_allclose(projected, host @ weights, atol=1e-9)


def test_a_tall_and_skinny_svd_matches_numpy(client, host):
    u, s, vh = da.linalg.svd(random_array())
    u, s, vh = da.compute(u.to_backend("numpy"), s, vh)
    np.testing.assert_allclose(s, np.linalg.svd(host, compute_uv=False))
    np.testing.assert_allclose(u.T @ u, np.eye(32), atol=1e-10)
    assert abs(u * s @ vh - host).max() < 1e-10


def test_a_rechunk_of_all_to_all_passes_chunks_between_servers(client):
    values = np.arange(256.0).reshape(16, 16)
    x = da.from_array(values, (1, 16)).to_backend("tensorwire").rechunk((16, 1), threshold=1)
    np.testing.assert_array_equal(x.cumsum(0).compute(), values.cumsum(0))
    assert counted(client, "implicit_downloads") == 0


def test_a_deferred_error_fails_the_task_that_caused_it(client):
    bad = client.submit(lambda: {"picked": tw.ones(3)[tw.asarray([7])]})
    good = client.map(tw.ones, [1, 2, 3])
    assert isinstance(bad.exception(), errors.IndexOutOfRangeError)
    assert [each.sum() for each in client.gather(good)] == [1, 2, 3]
    assert isinstance(client.submit(tw.zeros, LIMIT).exception(), errors.AllocationError)
    assert len(client.nthreads()) == 3


def test_a_scalar_and_an_empty_result_come_back_as_numpys_too(client):
    with on_servers():
        results = da.compute(da.random.default_rng(0).random(), da.ones((0, 2)))
    assert [(type(x), x.shape) for x in results] == [(np.ndarray, ()), (np.ndarray, (0, 2))]


def test_a_slice_does_not_keep_its_whole_chunk(client, three):
    column = random_array()[:, 0].persist()
    distributed.wait(column)
    eventually(lambda: sum(each.memory_used() for each in three[1]) == column.nbytes)


def test_registering_again_keeps_the_chunks_and_cannot_move_them(client, three):
    addresses = [each.address for each in three[1]]
    kept = client.submit(tw.arange, 3)
    distributed.wait(kept)
    with pytest.raises(errors.PreconditionError, match="restart the workers"):
        client.register_plugin(Plugin(addresses[0]))
    with pytest.raises(errors.PreconditionError, match="add its name"):
        client.register_plugin(Plugin({"nobody": addresses[0]}))
    with pytest.raises(errors.PreconditionError, match="set its TENSORWIRE_ADDRESS"):
        client.register_plugin(Plugin())
    client.register_plugin(Plugin(dict(enumerate(addresses))))
    assert kept.result().tolist() == [0, 1, 2]


def test_workers_that_share_a_process_are_refused(server):
    refusal = pytest.raises(errors.PreconditionError, match="a process of its own")
    with cluster(2, processes=False) as client, refusal:
        client.register_plugin(Plugin(server.address))


def test_a_worker_takes_certificates_and_a_token_after_a_refusal(start_server, tmp_path):
    (tmp_path / "tokens").write_text(f"alice {TOKEN}\n")
    authority = Authority(tmp_path)
    server = start_server(*authority.server_flags(), "--token-file", tmp_path / "tokens")
    pem = authority.issue("worker")
    tls = {"tls_ca": authority.ca, "tls_cert": pem, "tls_key": pem}
    with cluster(1) as client:
        with pytest.raises(errors.UnavailableError, match="pass tls_ca"):
            client.register_plugin(Plugin(server.address, token=TOKEN))
        with pytest.raises(errors.AuthenticationError):
            client.register_plugin(Plugin(server.address, **tls))
        client.register_plugin(Plugin(server.address, token=TOKEN, **tls))
        assert client.submit(tw.arange, 3).result().tolist() == [0, 1, 2]


def test_chunks_beyond_a_workers_own_limit_neither_spill_nor_pause_it(start_server):
    server = start_server(*cpus(1))
    with cluster(1, threads=2, memory_limit="900MiB") as client:
        client.register_plugin(Plugin(server.address))
        chunks = client.map(tw.ones, [16 * MIB] * 8, pure=False)
        distributed.wait(chunks)
        assert server.memory_used() == 1024 * MIB
        local = client.submit(np.ones, 9)
        distributed.wait(local)

        def after_spilling_all(dask_worker):
            while dask_worker.data.fast:
                dask_worker.data.evict()
            return dask_worker.status.name, [*dask_worker.data.disk]

        assert [*client.run(after_spilling_all).values()] == [("running", [local.key])]
        assert counted(client, "bytes_downloaded") == 0


def test_the_result_is_right_when_a_server_is_killed_part_way(host):
    with bound(3) as (client, servers):
        victim = worker_of(client, servers[0])
        reached, killed = (distributed.Event(name, client) for name in ("reached", "killed"))
        x = client.persist(random_array())
        distributed.wait(x)
        lost = client.has_what([victim])[victim]

        def gate(chunk):
            """The victim finishes two chunks, and is inside its third when its server dies."""
            worker = distributed.get_worker()
            if worker.address == victim:
                worker.passed = getattr(worker, "passed", 0) + 1
                if worker.passed == 3:
                    reached.set()
                    killed.wait(60)
            return chunk * 2

        y = x.map_blocks(gate, meta=x)
        results = client.compute([y.mean(axis=0), y.T @ y])
        assert reached.wait(60)
        servers[0].stop()
        assert len(lost) >= 3
        assert not any(each.done() for each in results)
        killed.set()
        mean, gram = client.gather(results)
        np.testing.assert_allclose(mean, 2 * host.mean(axis=0))
        np.testing.assert_allclose(gram, 4 * host.T @ host)
        workers = client.nthreads()
        assert (len(workers), victim in workers) == (2, False)
        eventually(lambda: set(lost) <= set().union(*client.has_what().values()))


def test_chunks_come_back_whether_a_peer_a_client_or_nobody_asks(tmp_path, capfd):
    (tmp_path / "tokens").write_text(f"alice {TOKEN}\n")
    flags = "--token-file", tmp_path / "tokens"
    with bound(4, *flags, token=TOKEN, silence_logs=logging.INFO) as (client, servers):
        *victims, survivor = (worker_of(client, each) for each in servers)
        for_peer, for_client, idle = (
            client.submit(tw.full, MIB, n, workers=[each], allow_other_workers=True)
            for n, each in enumerate(victims, 1)
        )
        distributed.wait([for_peer, for_client, idle])
        servers[0].process.kill()
        assert client.submit(np.sum, for_peer, workers=[survivor]).result(60) == MIB
        servers[1].process.send_signal(signal.SIGTERM)
        assert for_client.result(60).sum() == 2 * MIB
        servers[2].process.kill()
        eventually(lambda: [*client.who_has([idle])[idle.key]] == [survivor], 30)
        assert idle.result(60).sum() == 3 * MIB

        nannies = client.cluster.workers
        eventually(lambda: all(n.status.name == "closed" for k, n in nannies.items() if k < 3), 30)
        assert [*client.nthreads()] == [survivor]

        def join(name):
            async def start():
                options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "name": name}
                return await distributed.Nanny(client.scheduler.address, nthreads=1, **options)

            return client.sync(start)

        late = join("late-4")  # whose server is the first, and dead
        eventually(lambda: late.status.name == "closed", 30)
        assert [*client.nthreads()] == [survivor]
    logs = capfd.readouterr().err
    assert "Closing, since the server at" in logs
    assert TOKEN not in logs
