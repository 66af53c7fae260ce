"""Bare grpcio: an open stream that echoes each message. No call through grpcio can be quicker."""

import queue
from concurrent.futures import ThreadPoolExecutor

import grpc

from peers import NO_PROXY, announce


class Client:
    def __init__(self, address):
        self._channel = grpc.insecure_channel(address, [NO_PROXY])
        self._outgoing = queue.SimpleQueue()
        self._replies = self._channel.stream_stream("/Bare/Echo")(iter(self._outgoing.get, None))

    def ping(self, message):
        self._outgoing.put(message)
        return next(self._replies)

    def close(self):
        self._outgoing.put(None)
        self._channel.close()


if __name__ == "__main__":
    echo = grpc.stream_stream_rpc_method_handler(lambda messages, context: messages)
    handler = grpc.method_handlers_generic_handler("Bare", {"Echo": echo})
    server = grpc.server(ThreadPoolExecutor(4), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    announce(port)
    server.wait_for_termination()
