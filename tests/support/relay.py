"""A TCP relay on loopback that can break its connections."""

import contextlib
import selectors
import socket
import threading


class Relay:
    """Forwards to a server. Each connection is cut after the next of `budgets` bytes, if any."""

    def __init__(self, address, budgets=()):
        self.cuts = 0
        self.down = False
        self._target = ("127.0.0.1", int(address.rpartition(":")[2]))
        self._budgets = iter(budgets)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.down = True
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                budget = next(self._budgets, 2**62)
                threading.Thread(target=self._forward, args=(client, budget), daemon=True).start()

    def _forward(self, client, budget):
        with (
            contextlib.suppress(OSError),
            client,
            socket.create_connection(self._target) as server,
            selectors.DefaultSelector() as selector,
        ):
            for source, sink in (client, server), (server, client):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(source, selectors.EVENT_READ, sink)
            while not self.down:
                for key, _ in selector.select(0.02):
                    data = key.fileobj.recv(min(budget, 2**18))
                    if not data or self.down:
                        return
                    key.data.sendall(data)
                    budget -= len(data)
                    if not budget:
                        self.cuts += 1
                        return
