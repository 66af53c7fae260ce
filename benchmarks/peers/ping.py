"""Bare grpcio, which is the floor under any call or transfer through it.

A ping is an echo on an open stream. A transfer is raw chunks, with no protobuf and no checks, and
with the allocator tuned as tensorwire's is.
"""

import itertools
import queue
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from peers import NO_PROXY, announce
from tensorwire_api.wire.bulk import reuse_freed_chunks
from tensorwire_server.backends.cpu import tune_allocator

CHUNK = 2**17  # float64 elements: 1 MiB


def _chunks(array):
    yield b"%d" % len(array)
    for start in range(0, len(array), CHUNK):
        yield array[start : start + CHUNK].tobytes()


def _gather(messages):
    array = np.empty(int(next(messages)))
    for start, message in zip(itertools.count(0, CHUNK), messages):
        array[start : start + CHUNK] = np.frombuffer(message)
    return array


class Client:
    def __init__(self, address):
        self._channel = grpc.insecure_channel(address, [NO_PROXY, ("grpc.enable_retries", 0)])
        self._outgoing = queue.SimpleQueue()
        self._replies = self._channel.stream_stream("/Bare/Echo")(iter(self._outgoing.get, None))

    def ping(self, message):
        self._outgoing.put(message)
        return next(self._replies)

    def upload(self, array):
        reuse_freed_chunks()
        return self._channel.stream_unary("/Bare/Put")(_chunks(array))

    def download(self, handle):
        return _gather(self._channel.unary_stream("/Bare/Get")(handle))

    def close(self):
        self._outgoing.put(None)
        self._channel.close()


if __name__ == "__main__":
    tune_allocator()
    held = []
    methods = {
        "Echo": grpc.stream_stream_rpc_method_handler(lambda messages, _: messages),
        "Put": grpc.stream_unary_rpc_method_handler(lambda m, _: held.append(_gather(m)) or b""),
        "Get": grpc.unary_stream_rpc_method_handler(lambda *_: _chunks(held.pop())),
    }
    handler = grpc.method_handlers_generic_handler("Bare", methods)
    server = grpc.server(ThreadPoolExecutor(4), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    announce(port)
    server.wait_for_termination()
