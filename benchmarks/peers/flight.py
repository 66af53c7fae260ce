"""Arrow Flight: `do_put` and `do_get` for data, and `do_exchange` with one message an op.

An op travels as a record batch of one row, which is the ordinary use of `do_exchange`, or as a
message that has only metadata, which is the fastest way that we know.
"""

import itertools
import struct

import numpy as np
import pyarrow as pa
from pyarrow import flight

from peers import NO_PROXY, announce

OP = struct.Struct("<cqqq")  # add or read, the result, two operands
CHUNK = 2**17  # float64 elements: 1 MiB
SCHEMA = pa.schema([("values", pa.float64())])
OP_SCHEMA = pa.schema([("op", pa.binary(OP.size))])


def _batches(array):
    for start in range(0, len(array), CHUNK):
        yield pa.record_batch([array[start : start + CHUNK]], schema=SCHEMA)


def _gather(reader, length):
    array, start = np.empty(length), 0
    for chunk in reader:
        values = chunk.data.column(0).to_numpy()
        array[start : start + len(values)] = values
        start += len(values)
    return array


class Server(flight.FlightServerBase):
    def __init__(self):
        super().__init__("grpc://127.0.0.1:0")
        self.arrays = {}

    def do_put(self, context, descriptor, reader, writer):
        handle, length = struct.unpack("<qq", descriptor.command)
        self.arrays[handle] = _gather(reader, length)

    def do_get(self, context, ticket):
        return flight.GeneratorStream(SCHEMA, _batches(self.arrays.pop(int(ticket.ticket))))

    def do_exchange(self, context, descriptor, reader, writer):
        arrays = self.arrays
        for chunk in reader:
            op = chunk.app_metadata if chunk.data is None else chunk.data.column(0)[0].as_py()
            kind, result, first, second = OP.unpack(op)
            if kind == b"+":
                arrays[result] = arrays.pop(first) + arrays[second]
            else:
                writer.write_metadata(arrays[first].tobytes())


class Client:
    _ids = itertools.count()  # one series, since clients share the server's arrays

    def __init__(self, address, batches=False):
        self._client = flight.connect(f"grpc://{address}", generic_options=[NO_PROXY])
        self._lengths = {}
        self._writer, self._reader = self._client.do_exchange(_command(b"ops"))
        self._send = self._send_batch if batches else self._writer.write_metadata
        if batches:
            self._writer.begin(OP_SCHEMA)

    def _send_batch(self, op):
        self._writer.write_batch(pa.record_batch([[op]], schema=OP_SCHEMA))

    def upload(self, array):
        handle = next(self._ids)
        self._lengths[handle] = len(array)
        writer, _ = self._client.do_put(_command(struct.pack("<qq", handle, len(array))), SCHEMA)
        with writer:
            for batch in _batches(array):
                writer.write_batch(batch)
        return handle

    def download(self, handle):
        reader = self._client.do_get(flight.Ticket(b"%d" % handle))
        return _gather(reader, self._lengths.pop(handle))

    def chain(self, x, step, count):
        for _ in range(count):
            result = next(self._ids)
            self._send(OP.pack(b"+", result, x, step))
            x = result
        self._send(OP.pack(b"r", 0, x, 0))
        return x, np.frombuffer(self._reader.read_chunk().app_metadata)

    def close(self):
        self._writer.close()
        self._client.close()


_command = flight.FlightDescriptor.for_command

if __name__ == "__main__":
    server = Server()
    announce(server.port)
    server.serve()
