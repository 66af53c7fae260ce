"""Named tensors, which outlive a session and are shared by all of an identity's sessions."""

from __future__ import annotations

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.conversion import asarray
from tensorwire._core.handle import spec_in
from tensorwire._session.connect import default_session
from tensorwire_api import dtypes, errors, limits
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1.service_pb2 import DeleteTensorRequest


def require_name(function: str, name: str) -> None:
    """Refuse what could not even travel as a name. The server checks the rest."""
    if not isinstance(name, str):
        raise errors.SignatureError("{op}: name is a {type}", op=function, type=type(name).__name__)
    limits.NAME_LENGTH.check(len(name))
    if not name.isprintable():
        raise errors.InvalidValueError(
            "{op}: '{name}' is not a tensor name", op=function, name=name
        )


def publish(name: str, x: ArrayLike, *, replace: bool = False) -> None:
    """Bind a name to `x`, which then outlives the session and is seen by unary calls. This waits.

    The name shares the storage: a write through `x` is seen through the name, and the reverse.
    """
    require_name("publish", name)
    x = asarray(x)
    x._name_cell()[0] = True  # first, since the name is bound even if the wait is cut short
    x.device.session._ask(publish={"name": name, "id": x._id, "replace": bool(replace)})


def unpublish(name: str) -> None:
    """Remove a name. Arrays that share its storage keep it, and its memory with it. This waits."""
    require_name("unpublish", name)
    default_session()._call("DeleteTensor", DeleteTensorRequest(name=name), repeatable=False)


def lookup(name: str) -> Array:
    """The tensor of that name, in the default session, sharing its storage. This waits."""
    require_name("lookup", name)
    session = default_session()
    id_ = session._next_id()
    found = session._send(lookup={"name": name, "id": id_})
    x = Array(id_, session._intern(Tensor((), dtypes.bool_), session._default_device))
    x._spec = spec_in(session, session._wait(found).tensors[0])
    x._name_cell()[0] = True
    return x
