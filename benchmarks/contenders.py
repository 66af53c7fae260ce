"""The contenders' servers and clients. Each starts when a row first needs it."""

import contextlib
import importlib
import tempfile

import tensorwire as tw
from processes import serving, tensorwire_server

NUMPY, GRPCIO, RPYC, DASK = "NumPy", "bare grpcio", "RPyC", "Dask"
TENSORWIRE, UNFUSED, SHARED = "tensorwire", "tensorwire, no fusion", "tensorwire, shared memory"
FIXED, LATER = "tensorwire, fixed bounds", "tensorwire, later texts"
JIT = "tensorwire, jit"
FLIGHT, FLIGHT_BATCHES, FLIGHT_METADATA = "Flight", "Flight, record batches", "Flight, metadata"

_PEERS = {
    GRPCIO: "ping",
    RPYC: "rpyc_helpers",
    DASK: "dask_futures",
    **dict.fromkeys([FLIGHT, FLIGHT_BATCHES, FLIGHT_METADATA], "flight"),
}


class Ours:
    """A session, in the form of the peers' clients."""

    def __init__(self, address):
        self._session = tw.connect(address)
        self.address = address
        self.close, self.stats = self._session.close, self._session.stats

    def make_default(self):
        self._session.__enter__()

    def upload(self, array):
        self.make_default()
        return tw.asarray(array)

    def download(self, handle):
        return handle.numpy()

    def chain(self, x, step, count):
        for _ in range(count):
            x = x + step
        return x, x.numpy()


@contextlib.contextmanager
def our_server(name):
    """The process and the address of the server for one of tensorwire's contenders."""
    with tempfile.TemporaryDirectory() as folder:
        listen = f"unix:{folder}/socket" if name == SHARED else "127.0.0.1:0"
        flags = ["--no-fusion"] if name == UNFUSED else []
        with tensorwire_server("--device", "cpu:0", *flags, listen=listen) as started:
            yield started


class Contenders(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self._addresses = {}

    def connect(self, name, delayed=False):
        """A new client, to use as a context. `delayed` puts the 10 ms relay in between."""
        address = self._address(_PEERS.get(name, name), delayed)
        if name not in _PEERS:
            return contextlib.closing(Ours(address))
        options = {FLIGHT_BATCHES: {"batches": True}, DASK: {"direct": not delayed}}.get(name, {})
        peer = importlib.import_module(f"peers.{_PEERS[name]}")
        return contextlib.closing(peer.Client(address, **options))

    def _address(self, server, delayed):
        if (server, delayed) not in self._addresses:
            if delayed:
                process = serving("delay.py", self._address(server, False).rpartition(":")[2])
            elif server in _PEERS.values():
                process = serving("-m", f"peers.{server}")
            else:
                process = our_server(server)
            self._addresses[server, delayed] = self.enter_context(process)[1]
        return self._addresses[server, delayed]
