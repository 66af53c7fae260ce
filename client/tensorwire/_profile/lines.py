"""One line's share of a profile, and what to do about it."""

from __future__ import annotations

import linecache
from dataclasses import dataclass

from tensorwire._session.sites import Place

_MANY_WAITS, _MANY_UPLOADS, _MANY_OPS = 20, 100, 1000
_SMALL_OP_SECONDS = 30e-6
_MUCH_DATA = 2**24  # bytes


@dataclass
class Line:
    """What one line of the program caused."""

    file: str
    """Empty for work that came from no line of the program, as in a library's own thread."""
    number: int
    ops: int = 0
    server_seconds: float = 0.0
    """The time that the server, or its GPU, took for those ops."""
    waits: int = 0
    wait_seconds: float = 0.0
    """The time of those waits, less that of the ops that they waited for."""
    uploads: int = 0
    bytes_uploaded: int = 0
    bytes_downloaded: int = 0
    implicit_downloads: int = 0
    peak_bytes: int = 0
    """The most memory that the profile's ops held while this line's ran, with working memory."""
    cell: str = ""
    """Such as `In[3]`, if the line is in a notebook."""

    @property
    def seconds(self) -> float:
        """What the line cost, by which the lines are ranked."""
        return self.server_seconds + self.wait_seconds

    @property
    def place(self) -> str:
        """`file:line`, or a notebook's cell and line."""
        return str(Place(self.file, self.number, self.cell))

    @property
    def source(self) -> str:
        """The line's text, if Python has it."""
        return linecache.getline(self.file, self.number).strip()

    @property
    def remedy(self) -> str:
        """What would make it quicker, where that is plain."""
        if count := self.implicit_downloads:
            return (
                f"{count:,} implicit download{'s' * (count > 1)}: use tensorwire.numpy or "
                "tensorwire.scipy here, or call numpy() once"
            )
        if self.uploads >= _MANY_UPLOADS or (self.uploads > 2 and self.bytes_uploaded > _MUCH_DATA):
            return f"{self.uploads:,} uploads: upload once with tw.asarray, and keep that array"
        if self.waits >= _MANY_WAITS:
            return f"{self.waits:,} waits: read less often, or use tw.while_loop"
        if self.ops >= _MANY_OPS and self.server_seconds < self.ops * _SMALL_OP_SECONDS:
            return f"{self.ops:,} small ops: work on whole arrays, or use tw.jit"
        return ""
