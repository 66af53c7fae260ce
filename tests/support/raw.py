"""A session's stream with no SDK in between, for requests that the SDK would never send."""

import contextlib
import queue

from support.harness import typed
from tensorwire_api import errors
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import status

TENSOR = pb.Term(hole=pb.HOLE_TENSOR)


def integer(value):
    return pb.Term(integer=str(value))


def template(id_, op, results=1, **arguments):
    terms = [pb.Argument(name=name, value=term) for name, term in arguments.items()]
    return pb.Template(id=id_, op=op, results=results, arguments=terms)


class RawSession:
    def __init__(self, server, session="", version=1):
        self._outgoing = queue.SimpleQueue()
        self.call = server.stub.Session(iter(self._outgoing.get, None), timeout=100)
        self.sequence = 0
        self._server = server
        try:
            opened = self.send(open=pb.Open(protocol_version=version, session=session)).opened
            self.id, self.version = opened.session, opened.protocol_version
        except BaseException:
            self.drop()
            raise

    def send(self, **request):
        return self.exchange(pb.SessionRequest(**request))

    def exchange(self, message):
        self._outgoing.put(message)
        with typed():
            return next(self.call)

    def batch(self, **fields):
        """Send the next batch. An error raises, whether it ends the stream or is in the reply."""
        self.sequence += 1
        numbers = {"sequence": self.sequence, "acknowledged": self.sequence - 1}
        reply = self.send(batch=pb.Batch(**numbers | fields)).reply
        if reply.HasField("error"):
            raise status.from_status(reply.error)
        return reply

    def drop(self):
        """Lose the connection, without closing the session."""
        self.call.cancel()
        self._outgoing.put(None)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.drop()
        with contextlib.suppress(errors.SessionLostError):  # closed by the server already
            self._server.call("CloseSession", session=self.id)
