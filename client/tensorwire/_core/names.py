"""Named tensors, which outlive a session and are shared by all of an identity's sessions."""

from __future__ import annotations

from typing import Literal

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.checks import require_choice
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import first_handle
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


def publish(
    name: str,
    x: ArrayLike,
    *,
    replace: bool = False,
    replacing: Array | None = None,
    on_failed_write: Literal["mark", "keep"] = "mark",
) -> None:
    """Bind a name to `x`, which then outlives the session and is seen by unary calls. This waits.

    The name shares the storage: a write through `x` is seen through the name, and the reverse.

    Args:
        name: It belongs to your identity.
        x: The array.
        replace: The name may be in use.
        replacing: An array, usually from `lookup`. The name is replaced only if it still has that
            array's storage, and otherwise this raises `ConflictError`.
        on_failed_write: With "mark", a write to the storage that fails makes every session's use
            of it fail too. With "keep", one that fails before it has changed a byte is an error
            for its writer alone, which `synchronize` raises.
    """
    require_name("publish", name)
    require_choice("publish", on_failed_write, ("mark", "keep"))
    if not isinstance(replacing, Array | None):
        message = "publish: replacing is a {type}, and not the array that the name has"
        raise errors.SignatureError(message, type=type(replacing).__name__)
    beside = replacing.device if replacing is not None and first_handle(x) is None else None
    x = asarray(x, device=beside)
    session, request = x.device.session, {"name": name, "id": x._id, "replace": bool(replace)}
    if replacing is not None:
        session._require_recent("publish(replacing=)", session._has_shared_updates)
        if replacing.device.session is not session:
            replacing.device.session._require_usable()
            raise errors.DeviceMismatchError("publish: x and replacing are in different sessions")
        request["replacing"] = replacing._id
    if on_failed_write == "keep":
        session._require_recent("publish(on_failed_write=)", session._has_shared_updates)
        request["keep_on_failed_write"] = True
    x._name_cell()[0] = True  # first, since the name is bound even if the wait is cut short
    session._ask(publish=request)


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
