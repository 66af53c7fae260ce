"""Listings, a page at a time."""

from __future__ import annotations

import heapq
from collections.abc import Iterable

_PAGE = 1000  # with the longest names and 64 copies each, that many tensors are under 3 MiB


def page_of(keys: Iterable[str], token: str, size: int = _PAGE) -> tuple[list[str], str]:
    """The first keys that sort after `token`, and the next page's token, or "" after the last."""
    page = heapq.nsmallest(size + 1, (key for key in keys if key > token))
    return page[:size], page[size - 1] if len(page) > size else ""
