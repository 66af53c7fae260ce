"""Samples of every function of the drop-in, in a module for each chapter.

A sample is the text of a call's arguments, over the names in `inputs.py`:

    samples("sum prod", "x", "x, 0", "ANY, keepdims=True")

A word in capitals from `inputs.EDGES` stands for each of several awkward inputs in turn. A sample
with `{f}` in it is whole Python instead, where `{f}` is the function and the last line gives the
result: "{f}.reduce(x)", or "t = {f}(x); t += 1; x". In a sample `np` is the module under test, and
`host` is always NumPy. An attribute of arrays is named as "ndarray.flat".
"""

import collections
import dataclasses
import importlib
import itertools
import pkgutil
import re

from support.numpy_samples.inputs import EDGES

FORMS = ("drop-in", "numpy", "method")
_SAMPLES = collections.defaultdict(list)


@dataclasses.dataclass(frozen=True)
class Sample:
    text: str
    forms: tuple
    tolerance: float
    values: bool
    on_host: bool
    downloads: bool


def samples(names, *texts, forms=FORMS, tolerance=1, values=True, on_host=False, downloads=False):
    """Add samples to each of some functions, whose names are separated by spaces.

    `forms` are the ways to call it: from the drop-in, as NumPy's own function if that dispatches,
    and as a method if there is one. `tolerance` multiplies that of the dtype. Without `values`,
    only shapes and dtypes are compared. `on_host` allows NumPy's arrays among the results, and
    `downloads` allows implicit downloads.
    """
    for text in itertools.chain.from_iterable(map(_expanded, texts)):
        whole = text if "{f}" in text else f"{{f}}({text})"
        for name in names.split():
            _SAMPLES[name].append(Sample(whole, forms, tolerance, values, on_host, downloads))


def _expanded(text):
    words = [word for word in EDGES if re.search(rf"\b{word}\b", text)]
    for choice in itertools.product(*(EDGES[word] for word in words)):
        each = text
        for word, name in zip(words, choice, strict=True):
            each = re.sub(rf"\b{word}\b", name, each)
        yield each


def load():
    """Every function's samples, by its name."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return dict(_SAMPLES)
