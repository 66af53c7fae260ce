"""How a published function's results are nested, as JSON that any later client can read.

A number stands for that result, and null for None. A container is an object with one of the keys
"tuple", "list" and "dict"; the last holds pairs. A named tuple also has "name" and "fields".
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence
from typing import Any

from tensorwire_api import errors, limits


def flatten(
    tree: Any, leaves: list[tuple[str, Any]], path: str | None = None, depth: int = 0
) -> Any:
    """The JSON of a nest, whose leaves are added to `leaves` with their names.

    In a dict a leaf is named by its keys and places, with dots between. Otherwise it is numbered.
    """

    def inner(key: object, item: Any) -> Any:
        named = str(key) if not depth and isinstance(tree, dict) else path and f"{path}.{key}"
        return flatten(item, leaves, named, depth + 1)

    limits.NESTING.check(depth)
    if isinstance(tree, dict):
        for key in (each for each in tree if type(each) not in (str, int)):
            raise errors.SignatureError("a result's key is {key}, and not a string", key=repr(key))
        return {"dict": [[key, inner(key, item)] for key, item in tree.items()]}
    if isinstance(tree, tuple | list):
        items = [inner(*each) for each in enumerate(tree)]
        if hasattr(tree, "_fields"):
            return {"tuple": items, "name": type(tree).__name__, "fields": tree._fields}
        return {"list" if isinstance(tree, list) else "tuple": items}
    if tree is None:
        return None
    leaves.append((f"output{len(leaves)}" if path is None else path, tree))
    return len(leaves) - 1


@functools.lru_cache(maxsize=256)
def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields, rename=True)


def rebuild(structure: Any, results: Sequence[Any]) -> Any:
    """The nest that `flatten` described."""
    if not isinstance(structure, dict):
        return None if structure is None else results[structure]
    if "dict" in structure:
        return {key: rebuild(item, results) for key, item in structure["dict"]}
    if "list" in structure:
        return [rebuild(item, results) for item in structure["list"]]
    items = tuple(rebuild(item, results) for item in structure["tuple"])
    if "fields" in structure:
        return _named_tuple(structure["name"], tuple(structure["fields"]))(*items)
    return items
