"""Which text may be the path of a file on the server, or the key of an array in one."""

from __future__ import annotations

import re

# Control characters, line breaks, and the surrogates that stand for bytes which are not UTF-8.
_UNFIT = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def is_text(name: str) -> bool:
    """Unlike `str.isprintable`, this takes the spaces and joiners that many scripts need."""
    return not _UNFIT.search(name)
