"""NumPy's names that are left out on purpose, and what to use for each."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

_KEEP = "keep them on the host, with `import numpy`"

#: What is lacking, and what to do instead, for each group of names.
LEFT_OUT = {
    "bytes_ char str_ strings": f"the server has no arrays of text; {_KEEP}",
    "busday_count busday_offset busdaycalendar datetime64 datetime_as_string datetime_data "
    "is_busday isnat timedelta64": f"the server has no dates; upload them as int64, or {_KEEP}",
    "ma": "the server has no masked arrays; use a boolean array with `where`, or NaN with the "
    "`nan` functions",
    "fromregex rec recarray record void": "the server has no arrays of records; use an array for "
    f"each field, or {_KEEP}",
    "object_": f"the server has no arrays of Python objects; {_KEEP}",
    "clongdouble complex256 float128 longdouble": "the server has no extended precision; use "
    "`float64` or `complex128`",
    "asmatrix bmat matrix": "there is no matrix class; use 2-d arrays, with `@` and `block`",
    "ctypeslib f2py memmap": "an array's memory is on the server; get a copy with its `numpy()` "
    "method, or read a file with `load`",
    "nested_iters": "use `nditer` or `ndindex` in each loop",
    "core test": "it concerns NumPy's own installation; use `import numpy`",
}
_BY_NAME = {name: advice for names, advice in LEFT_OUT.items() for name in names.split()}


def hooks(namespace: dict[str, Any]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A top-level module's `__getattr__` and `__dir__`.

    They also bring in `testing` when it is first used, since it would slow every start.
    """

    def find(name: str) -> Any:
        if name == "testing":
            return importlib.import_module("tensorwire.numpy.testing")
        advice = f": {_BY_NAME[name]}" if name in _BY_NAME else ""
        raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}{advice}")

    return find, lambda: sorted({*namespace, "testing"})
