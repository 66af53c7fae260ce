"""A relay between two loopback ports that adds 10 ms to each round trip: `delay.py PORT`."""

import contextlib
import queue
import socket
import sys
import threading
import time

from peers import announce

ONE_WAY_SECONDS = 0.005


def _receive(source, line):
    with contextlib.suppress(OSError):
        while data := source.recv(2**18):
            line.put((time.monotonic() + ONE_WAY_SECONDS, data))
    line.put(None)


def _deliver(line, sink):
    with contextlib.suppress(OSError):
        for due, data in iter(line.get, None):
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def main(port):
    listener = socket.create_server(("127.0.0.1", 0))
    announce(listener.getsockname()[1])
    while True:
        client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
        for source, sink in (client, server), (server, client):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            line = queue.SimpleQueue()
            threading.Thread(target=_receive, args=(source, line), daemon=True).start()
            threading.Thread(target=_deliver, args=(line, sink), daemon=True).start()


if __name__ == "__main__":
    main(int(sys.argv[1]))
