"""An identity's named tensors. The caller holds the server's lock."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from tensorwire_api import errors, limits
from tensorwire_server.files.folders import Folders
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.storage import Handle
from tensorwire_server.sessions.usage import Usage

NAME = re.compile(r"(?!(?:NaN|Infinity)\Z)[A-Za-z_][\w./-]*")


class Identity:
    """A caller: what it may hold, its files, and the tensors that it has named."""

    def __init__(self, name: str, quota: int | None, data_dir: Path | None) -> None:
        self.name = name
        self.account = Account(quota)
        self.usage = Usage()
        self.folders = Folders(data_dir, name)
        self.tensors: dict[str, Handle] = {}

    def find(self, name: str) -> Handle:
        """The tensor of that name, which stays the name's own."""
        if name not in self.tensors:
            raise errors.not_found("tensor", name, self.tensors)
        return self.tensors[name]

    def require_free(self, names: Sequence[str], replace: bool) -> None:
        """Check that all these names could be bound now."""
        for name in names:
            limits.NAME_LENGTH.check(len(name))
            if not NAME.fullmatch(name):
                raise errors.InvalidValueError(
                    "'{name}' is not a tensor name: start with a letter or _, go on with letters, "
                    "digits and _ . / -, and avoid NaN and Infinity",
                    name=name,
                )
            if name in self.tensors and not replace:
                raise errors.AlreadyExistsError(
                    "a tensor is already named '{name}'; set replace to bind it anew", name=name
                )
        if len(set(names)) < len(names):
            raise errors.InvalidValueError("the names {names} are not all different", names=names)
        if added := sum(name not in self.tensors for name in names):
            limits.TENSORS.check(self.account.tensors + added)

    def bind(self, names: Sequence[str], handles: Sequence[Handle], replace: bool) -> None:
        """Give each handle to a name. If one name is refused, all the handles are dropped."""
        try:
            self.require_free(names, replace)
        except errors.Error:
            for handle in handles:
                handle.storage.drop()
            raise
        for name, handle in zip(names, handles, strict=True):
            if name in self.tensors:
                self.delete(name)
            self.tensors[name] = handle
            self.account.tensors += 1

    def delete(self, name: str) -> None:
        """Remove a name."""
        self.find(name).storage.drop()
        del self.tensors[name]
        self.account.tensors -= 1
