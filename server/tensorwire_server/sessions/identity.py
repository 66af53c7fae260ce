"""A caller, as the server knows it."""

from __future__ import annotations

from tensorwire_server.files.folders import Folders
from tensorwire_server.memory.accounts import Account
from tensorwire_server.serving.catalog import Catalog, Site
from tensorwire_server.sessions.names import Names
from tensorwire_server.sessions.usage import Usage


class Identity:
    """What a caller may hold, its files, and the tensors and functions that it has named."""

    def __init__(self, name: str, site: Site, quota: int | None, folders: Folders) -> None:
        self.name = name
        self.account = Account(quota)
        self.usage = Usage()
        self.folders = folders
        self.names = Names(site.engine.lock, self.account)
        self.functions = Catalog(name, site, folders)
