"""RPyC with hand-written helpers, which are far faster than its proxies of NumPy's arrays.

Ops are asynchronous calls, compression is off, and data moves in chunks.
"""

import itertools
import socket

import numpy as np
import rpyc
from rpyc.utils.server import ThreadedServer

from peers import announce

CHUNK = 2**17  # float64 elements: 1 MiB
WINDOW = 1024  # calls in flight; with no bound, both ends would block on full sockets


rpyc.SocketStream.MAX_IO_CHUNK = 2**21  # with its 64 KB, sending a chunk copies it many times


def _tune(connection):
    connection._channel.compress = False
    connection._channel.stream.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class Helpers(rpyc.Service):
    def on_connect(self, connection):
        _tune(connection)
        self.arrays = {}

    def exposed_put(self, handle, length, start, data):
        if not start:
            self.arrays[handle] = np.empty(length)
        self.arrays[handle][start : start + CHUNK] = np.frombuffer(data)

    def exposed_get(self, handle, start):
        return self.arrays[handle][start : start + CHUNK].tobytes()

    def exposed_add(self, result, first, second):
        self.arrays[result] = self.arrays.pop(first) + self.arrays[second]

    def exposed_free(self, handle):
        del self.arrays[handle]


class Client:
    def __init__(self, address):
        host, port = address.split(":")
        self._connection = rpyc.connect(host, int(port))
        _tune(self._connection)
        root = self._connection.root
        self._put, self._get, self._add = map(rpyc.async_, (root.put, root.get, root.add))
        self._free = root.free
        self._ids, self._lengths = itertools.count(), {}

    def upload(self, array):
        handle = next(self._ids)
        self._lengths[handle] = len(array)
        for start in range(0, len(array), CHUNK):
            last = self._put(handle, len(array), start, array[start : start + CHUNK].tobytes())
        last.wait()
        return handle

    def download(self, handle):
        array = np.empty(self._lengths.pop(handle))
        calls = [(start, self._get(handle, start)) for start in range(0, len(array), CHUNK)][::-1]
        while calls:
            start, call = calls.pop()
            array[start : start + CHUNK] = np.frombuffer(call.value)
        self._free(handle)
        return array

    def chain(self, x, step, count):
        for done in range(1, count + 1):
            result = next(self._ids)
            call, x = self._add(result, x, step), result
            if not done % WINDOW:
                call.wait()
        return x, np.frombuffer(self._get(x, 0).value)

    def close(self):
        self._connection.close()


if __name__ == "__main__":
    server = ThreadedServer(Helpers, hostname="127.0.0.1", auto_register=False)
    server.listener.listen()  # before anyone hears of the port
    announce(server.port)
    server.start()
