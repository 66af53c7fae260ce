"""Records what concurrent callers see of a few names, and looks for an order that explains it.

Every element of a tensor has the same value, so the model of a storage is one number. The search is
Wing and Gong's: place any call that no unplaced call had finished before, and undo on a mismatch.
"""

import functools
import math
import threading
import time
from typing import Any, NamedTuple

import numpy as np

import tensorwire as tw
from support.harness import typed
from tensorwire import errors
from tensorwire_api.v1 import service_pb2 as pb

MISSING, UNKNOWN, DONE = "missing", "unknown", "done"
LOOKING_UP = threading.Lock()


class Call(NamedTuple):
    kind: str
    source: Any
    """A name, or a caller's number for the array that its session holds."""
    target: Any
    number: int
    outcome: Any = DONE
    began: float = 0
    ended: float = 0


def _effect(call, place, bindings, values):
    """What the model answers, after changing its two dicts. `place` names a new storage."""
    kind, source, target, number = call[:4]
    if kind == "fill":
        bindings[target], values[place] = place, number
    elif source not in bindings:
        return MISSING
    elif kind == "add":
        bindings[target], values[place] = place, values[bindings[source]] + number
    elif kind == "add_into":
        values[bindings[source]] += number
    elif kind == "share":
        bindings[target] = bindings[source]
    elif kind == "delete":
        del bindings[source]
    elif kind == "read":
        return values[bindings[source]]
    return DONE


def is_explained(calls):
    """Whether some order of the calls gives their outcomes. One that timed out may be left out."""

    @functools.cache
    def search(left, bindings, values):
        certain = [calls[n].ended for n in left if calls[n].outcome != UNKNOWN]
        ready = (n for n in left if certain and calls[n].began <= min(certain))
        for place in sorted(ready, key=lambda n: calls[n].ended):  # the likeliest order first
            bound, held = dict(bindings), dict(values)
            if calls[place].outcome in (_effect(calls[place], place, bound, held), UNKNOWN):
                alive = frozenset((key, held[key]) for key in bound.values())
                if search(left - {place}, frozenset(bound.items()), alive):
                    return True
                if calls[place].kind in ("read", "keep") or calls[place].outcome == MISSING:
                    return False  # it changes nothing, so no later place for it can do better
        return not certain

    return search(frozenset(range(len(calls))), frozenset(), frozenset())


class Caller:
    """Makes random calls, unary and through a session of its own, on tensors of one size."""

    def __init__(self, server, number, rng):
        self.session = tw.connect(server.address)
        self._stub, self._number, self._rng, self._held = server.stub, number, rng, None

    def calls(self, names, size, count):
        self._size, self._held, made = size, None, []
        hurried = self._rng.randrange(count)  # each call with no known outcome doubles the search
        for turn in range(count):
            source, target = self._rng.choice(names), self._rng.choice(names)
            number, kinds = self._rng.randrange(1, 10**6), ["lookup", "fill", "delete", "download"]
            kinds += ["add", "add", "add", "add_into", "add_into", "reshape", "sync", "upload"]
            kinds += ["write", "write", "read", "publish"] * (self._held is not None)
            self._timeout = self._rng.uniform(0.001, 0.01) if turn == hurried else 60
            call, act = getattr(self, f"_{self._rng.choice(kinds)}")(source, target, number)
            made.append(self._timed(call, act))
        return made

    def final_reads(self, names):
        self._timeout = 60
        reads = [self._download(name, None, 0) for name in names]
        reads += [self._read(None, None, 0)] * (self._held is not None)
        made, self._held = [self._timed(*each) for each in reads], None
        return made

    def _timed(self, call, act):
        began = time.monotonic()
        try:
            with typed():
                found = act()
            outcome = DONE
            if call.kind == "read":
                assert found.min() == found.max(), "a write was seen half done"
                outcome = int(found.flat[0])
        except errors.NotFoundError:
            outcome = MISSING
        except (errors.WaitTimeoutError, errors.CancelledError, errors.IncompleteTransferError):
            return call._replace(outcome=UNKNOWN, began=began, ended=math.inf)
        return call._replace(outcome=outcome, began=began, ended=time.monotonic())

    def _unary(self, method, request):
        return functools.partial(getattr(self._stub, method), request, timeout=self._timeout)

    def _op(self, op, outputs, **arguments):
        request = pb.RunOpRequest(op=op, outputs=outputs, replace=True)
        request.args.update(arguments)
        return self._unary("RunOp", request)

    def _fill(self, _, name, number):
        return Call("fill", None, name, number), self._op(
            "full", [name], shape=self._size, fill_value=number
        )

    def _upload(self, _, name, number):
        header = pb.NewTensor(name=name, dtype="int64", shape=[self._size], replace=True)
        data = np.full(self._size, number).tobytes()
        messages = iter([pb.UploadRequest(tensor=header), pb.UploadRequest(data=data)])
        return Call("fill", None, name, number), self._unary("Upload", messages)

    def _add(self, source, target, number):
        return Call("add", source, target, number), self._op("add", [target], x1=source, x2=number)

    def _add_into(self, name, _, number):
        return Call("add_into", name, None, number), self._op(
            "add", [], x1=name, x2=number, out=name
        )

    def _reshape(self, name, _, number):
        request = pb.ReshapeTensorRequest(name=name, shape=[-1, 2 ** (number % 3)])
        return Call("keep", name, None, 0), self._unary("ReshapeTensor", request)

    def _sync(self, name, _, number):
        request = pb.SyncTensorRequest(name=name, device=f"cpu:{number % 2}")
        return Call("keep", name, None, 0), self._unary("SyncTensor", request)

    def _delete(self, name, *_):
        return Call("delete", name, None, 0), self._unary(
            "DeleteTensor", pb.DeleteTensorRequest(name=name)
        )

    def _download(self, name, *_):
        start = self._unary("Download", pb.DownloadRequest(name=name))
        return Call("read", name, None, 0), lambda: np.frombuffer(
            b"".join(x.data for x in start()), "int64"
        )

    def _lookup(self, name, *_):
        def act():
            with LOOKING_UP:  # `lookup` uses the default session
                self.session.__enter__()
                self._held = tw.lookup(name)

        return Call("share", name, self._number, 0), act

    def _publish(self, _, name, __):
        return Call("share", self._number, name, 0), lambda: tw.publish(
            name, self._held, replace=True
        )

    def _write(self, _, __, number):
        def act():
            self._held += number
            tw.synchronize(self._held)

        return Call("add_into", self._number, None, number), act

    def _read(self, *_):
        return Call("read", self._number, None, 0), lambda: self._held.numpy()
