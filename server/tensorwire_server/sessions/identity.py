"""A caller, as the server knows it."""

from __future__ import annotations

from tensorwire_server.files.folders import Folders
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.fair_lock import FairLock
from tensorwire_server.sessions.names import Names
from tensorwire_server.sessions.usage import Usage


class Identity:
    """What a caller may hold, its files, and the tensors that it has named."""

    def __init__(self, name: str, lock: FairLock, quota: int | None, folders: Folders) -> None:
        self.name = name
        self.account = Account(quota)
        self.usage = Usage()
        self.folders = folders
        self.names = Names(lock, self.account)
