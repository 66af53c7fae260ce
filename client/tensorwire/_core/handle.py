"""The client's hold on one of the server's tensors, and moving its values up and down."""

from __future__ import annotations

from types import MethodType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tensorwire._session import sites
from tensorwire._session.device import Device
from tensorwire._session.queue import Constant
from tensorwire._session.recording import RECORDERS, current, refusal
from tensorwire._session.session import Session
from tensorwire._session.transport import transfers
from tensorwire_api import dtypes, errors, limits
from tensorwire_api.ops import memory
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import templates

H = TypeVar("H", bound="Handle")

_BYTES_AN_OP = 1024  # how inline data counts towards sending a batch


class Handle:
    """An id in a session, which is freed when this object is.

    Make one only after queuing the record that binds the id. An interrupt in between then leaks a
    tensor until the session closes, where the other order would free an id that was never bound.

    Python ignores a Ctrl-C that lands in a finalizer. So `__del__` is a slot that holds a built-in
    function bound to its argument, and no line of Python runs when a handle is dropped.
    """

    __slots__ = ("__del__", "__weakref__", "_base", "_id", "_named", "_spec")
    _placed = True
    """False in a subclass whose values are not on a server yet."""
    _quick = True
    """Whether `shortcuts.py` may queue its ops: only if it is placed, and no thread is tracing."""

    def __init__(self, id_: int, spec: Tensor) -> None:
        self._named: list[bool] | None = None
        """A cell that all views of the storage share: whether a name shares it too, and then
        whatever `iteration.py` has noted since the last write."""
        self._base: Any = None
        """For a view, the handle that was made with the storage."""
        self._spec = spec
        self._id = id_
        self.__del__ = MethodType(spec.device.session._queue.free_later, -id_)

    def _name_cell(self) -> list[bool]:
        if self._named is None:
            self._named = [False]
        return self._named

    def _share(self, viewed: Handle) -> None:
        """Note that this new handle is a view of another."""
        self._named = viewed._name_cell()
        self._base = viewed if viewed._base is None else viewed._base

    def _place(self, session: Session | None) -> Any:
        """What an op takes in its stead. Dispatch asks each array of a subclass."""
        return self

    def _adopt(self, other: Handle) -> None:
        """Take over the tensor of a handle that is about to be dropped, having none itself."""
        for slot in ("_spec", "_named", "_base", "_id", "__del__"):
            getattr(Handle, slot).__set__(self, getattr(other, slot))  # past a subclass's property
        del other.__del__  # so that it frees nothing

    def _trade(self, other: Any) -> None:
        """Exchange tensors with a handle that is about to be dropped."""
        if RECORDERS and current() is not None:
            raise refusal(
                "an array from outside the function cannot be given another shape or flags while "
                "it is traced; make a view with reshape"
            )
        self._id, self._spec, other._id, other._spec = other._id, other._spec, self._id, self._spec
        self.__del__, other.__del__ = other.__del__, self.__del__


def spec_in(session: Session, contents: pb.Contents) -> Tensor:
    """The spec of a tensor that the server has described."""
    shape, strides = tuple(contents.shape), tuple(contents.strides)
    spec = Tensor(shape, dtypes.as_dtype(contents.dtype), strides, readonly=contents.readonly)
    return session._intern(spec, session._device(contents.device))


def upload(kind: type[H], host: NDArray[Any], dtype: dtypes.DType, device: Device) -> H:
    """A new tensor with the values that `host` has now, as `dtype`."""
    if RECORDERS and (recorder := current()) is not None:
        return recorder.upload(host, dtype, device)  # type: ignore[no-any-return]
    session, queue = device.session, device.session._queue
    session._require_usable()
    spec = session._intern(Tensor(host.shape, dtype), device)
    id_, site = session._next_id(), sites.here()
    queue.ops += 1
    if spec.nbytes > limits.INLINE_BYTES.value:
        settings = {"shape": spec.shape, "dtype": dtype, "device": device.name}
        template = templates.encode(memory.uninitialized.infer(settings), settings)
        words = [site, *spec.shape, id_]
        reserved = session._send([queue.template(template, 1 + len(words)), *words], outcome={})
        handle = kind(id_, spec)
        session._wait(reserved)
        session._transfer(transfers.upload, id_, spec.nbytes, host, dtype)
    else:
        data = np.asarray(host, dtype).tobytes()
        contents = pb.Contents(
            dtype=dtypes.name(dtype), shape=spec.shape, device=device.name, data=data
        )
        queue.bytes_in += len(data)
        queue.records.append(Constant(site, id_, contents, len(data)))
        handle = kind(id_, spec)
        if session._eager:
            session._ask(synchronize={"ids": [id_]})
        elif queue.ops + (queue.bytes_in - queue.bytes_out) // _BYTES_AN_OP >= queue.due:
            session._link.nudge(session._timeout)
    session._uploaded += spec.nbytes
    if ledger := session._ledger:
        ledger.count("uploads", 1)
        ledger.count("bytes_uploaded", spec.nbytes)
    return handle


def download(handle: Handle) -> NDArray[Any]:
    """The tensor's values, in a new, writable NumPy array."""
    spec = handle._spec
    session: Session = spec.device.session
    if spec.nbytes <= limits.INLINE_BYTES.value:
        return values_of(spec, session._ask(read=handle._id).tensors[0], 0)
    snapshot = session._next_id()
    taken = session._send(read=pb.Read(id=handle._id, snapshot=snapshot))
    try:
        return values_of(spec, session._wait(taken).tensors[0], snapshot)
    finally:
        session._queue.free(snapshot)


def values_of(spec: Tensor, contents: pb.Contents, snapshot: int) -> NDArray[Any]:
    """The values that a read has given: in `contents`, or else in the snapshot with that id."""
    session: Session = spec.device.session
    _require_agreement(spec, contents)
    if snapshot:
        array = _host_array(spec)
        session._transfer(transfers.download, snapshot, spec.nbytes, array)
    else:
        array = np.ndarray(spec.shape, spec.dtype, contents.data).copy()
    session._downloaded += spec.nbytes
    if ledger := session._ledger:
        ledger.count("bytes_downloaded", spec.nbytes)
    return array


def _host_array(spec: Tensor) -> NDArray[Any]:
    try:
        return np.empty(spec.shape, spec.dtype)
    except MemoryError:
        raise errors.AllocationError(
            "this process has no room to download {asked} bytes", asked=spec.nbytes
        ) from None


def _require_agreement(spec: Tensor, contents: pb.Contents) -> None:
    if contents.dtype != dtypes.name(spec.dtype) or contents.shape[:] != [*spec.shape]:
        raise errors.UnknownError(
            "the client inferred {inferred}, the server has {found}; their versions may differ",
            inferred=f"{spec.dtype} {spec.shape}",
            found=f"{contents.dtype} {tuple(contents.shape)}",
        )
