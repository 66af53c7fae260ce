"""The search example behind uvicorn's workers, through a restart; and the Node client."""

import contextlib
import http.client
import itertools
import json
import os
import shutil
import site
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from support.deployments import Loopback, needs, output
from support.harness import ROOT, clean_environment, eventually

pytestmark = pytest.mark.slow

WORKERS, ROWS, WIDTH = 3, 2000, 16


def unit_rows(seed, count):
    """Each is the best match for itself."""
    rows = np.random.default_rng(seed).standard_normal((count, WIDTH)).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


class Client(http.client.HTTPConnection):
    """One connection, which stays with one worker."""

    def ask(self, path, method="POST", **body):
        self.request(method, path, json.dumps(body, default=np.ndarray.tolist))
        reply = self.getresponse()
        self.worker = int(reply.headers["x-worker"])
        return reply.status, json.load(reply)


@contextlib.contextmanager
def web_server(server):
    """Yields uvicorn's process, and two clients for each worker."""
    host, port = Loopback()["web"].split(":")
    command = [sys.executable, "-m", "uvicorn", "search_service:app", "--app-dir", "examples"]
    command += ["--host", host, "--port", port, "--workers", str(WORKERS), "--no-access-log"]
    command += ["--timeout-keep-alive", "100", "--timeout-worker-healthcheck", "100"]
    environment, by_worker = clean_environment(TENSORWIRE_ADDRESS=server.address), {}

    def has_all():
        with contextlib.suppress(ConnectionError):
            (client := Client(host, int(port), timeout=60)).ask("/search")
            by_worker.setdefault(client.worker, []).append(client)
        return sum(len(each) > 1 for each in by_worker.values()) == WORKERS

    with subprocess.Popen(command, cwd=ROOT, env=environment) as process:
        try:
            eventually(has_all, 60)
            yield psutil.Process(process.pid), [x for each in by_worker.values() for x in each[:2]]
        finally:
            for client in itertools.chain(*by_worker.values()):
                client.close()
            process.terminate()


def test_the_service_outlives_a_killed_server_under_load(start_server, tmp_path):
    server, first_rows = start_server("--data-dir", tmp_path), unit_rows(0, ROWS)
    stop, is_back = threading.Event(), threading.Event()
    answers, late_failures, changed = Counter(), Counter(), {}

    def ask(client, *arguments, **body):
        status, reply = client.ask(*arguments, **body)
        assert status in (200, 503), reply
        answers[client, is_back.is_set()] += status == 200
        late_failures[client.worker] += is_back.is_set() and status != 200
        return reply if status == 200 else None

    def search(client, seed):
        """Among the rows that never change, the answer is known; and no change may be undone."""
        rng = np.random.default_rng(seed)
        while not stop.is_set():
            place, row = (int(n := rng.integers(ROWS // 2)), first_rows[n])
            if changed and rng.random() < 0.5:
                place, row = [*changed.items()][-1]
            if reply := ask(client, "/search", query=row, k=5):
                assert (reply["rows"][0], round(reply["scores"][0], 4)) == (place, 1)
                scores = first_rows[: ROWS // 2] @ row
                known = [n for n in reply["rows"] if n < ROWS // 2]
                assert known == np.argsort(-scores)[: len(known)].tolist()
                assert np.sum(scores > reply["scores"][-1] + 1e-6) <= len(known)

    def write(client, seed):
        for turn, row in enumerate(unit_rows(seed, ROWS // 2 // WORKERS)):
            if stop.wait(0.02):
                return
            if turn % 2:
                reply = ask(client, "/rows", rows=[row])
            else:
                reply = ask(
                    client, f"/rows/{ROWS // 2 + turn * WORKERS + seed - 1}", "PUT", row=row
                )
            if reply:
                place = reply.get("first", reply.get("row"))
                assert place not in changed
                changed[place] = row

    def all_have_answers(after):
        assert not any(each.done() and each.exception() for each in loads), [*map(repr, loads)]
        return all(answers[each, after] >= 10 for each in clients)

    with web_server(server) as (web, clients), ThreadPoolExecutor(len(clients)) as pool:
        assert clients[0].ask("/search", query=[1])[0] == 400
        assert clients[0].ask("/rows", rows=first_rows) == (200, {"first": 0})
        for path, method, body in (
            ("/search", "POST", {"query": [1, 2]}),
            ("/search", "POST", {"query": first_rows[0], "k": 0}),
            ("/rows", "POST", {"rows": [["x"] * WIDTH]}),
            (f"/rows/{ROWS}", "PUT", {"row": first_rows[0]}),
        ):
            assert clients[1].ask(path, method, **body)[0] == 400
        processes = {each.pid for each in web.children()}
        loads = [pool.submit(search, each, n) for n, each in enumerate(clients[::2])]
        loads += [pool.submit(write, each, n) for n, each in enumerate(clients[1::2], 1)]
        try:
            eventually(lambda: all_have_answers(False), 60)
            server.stop()
            server = start_server("--data-dir", tmp_path, listen=server.address)
            eventually(lambda: server.call("ListTensors"), 60)
            is_back.set()
            eventually(lambda: all_have_answers(True), 60)
        finally:
            stop.set()
            for each in loads:
                each.result()
        assert {each.pid for each in web.children()} == processes
    print(f"{answers.total()} answers, {len(changed)} changes, failed late: {late_failures}")
    assert max(late_failures.values()) <= 1
    for matrix in server.values("search.matrix"), np.load(max(tmp_path.rglob("search/*.npy"))):
        np.testing.assert_array_equal(np.float32(matrix)[[*changed]], [*changed.values()])


@needs("node", "npm")
def test_the_node_client_brings_the_matrix_back_and_searches_it(start_server, tmp_path):
    folder = shutil.copytree(ROOT / "examples/node", tmp_path / "node")
    output("npm", "ci", cwd=folder)
    (data := tmp_path / "data").mkdir()
    server, rows = start_server("--data-dir", data), unit_rows(0, 50)
    for number, saved in enumerate([rows[:9], rows]):
        server.call("CreateTensor", name="rows", values=saved.tolist(), dtype="float32")
        server.call("SaveFile", path=f"search/{number:012}.npy", name="rows")
        server.call("DeleteAllTensors")
    paths = os.pathsep.join([str(ROOT / "protos"), *site.getsitepackages()])
    for query in rows[20], rows[3]:  # the first has to load the matrix
        command = "node", "search.js", server.address, json.dumps(query.tolist()), "4"
        found = json.loads(output(*command, cwd=folder, PROTO_PATH=paths))
        assert found["rows"] == np.argsort(-rows @ query)[:4].tolist()
        np.testing.assert_allclose(found["scores"], rows[found["rows"]] @ query, rtol=1e-5)
    assert [each["name"] for each in server.call("ListTensors")["tensors"]] == ["search.matrix"]
