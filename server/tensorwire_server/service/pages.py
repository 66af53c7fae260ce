"""Listings, a page at a time."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from typing import Any

from tensorwire_api import errors

_PAGE = 1000  # with the longest names and 64 copies each, that many tensors are under 3 MiB


def page_of(keys: Iterable[str], request: Any, most: int = _PAGE) -> tuple[list[str], str]:
    """The keys that a request asks for, and the next page's token, or "" after the last."""
    if request.page_size < 0:
        raise errors.InvalidValueError(
            "page_size is {size}, and cannot be negative", size=request.page_size
        )
    token, size = request.page_token, min(request.page_size or most, most)
    page = heapq.nsmallest(size + 1, (key for key in keys if key > token))
    return page[:size], page[size - 1] if len(page) > size else ""
