"""The module paths of earlier releases, kept importable because pickles hold them.

A pickle names a class or a function by the module that defined it. When one moves, add its old
path here: importing that path then gives a thin module with the same object in it.
"""

from __future__ import annotations

import importlib
import sys
from types import ModuleType

#: For each module of release 0.1.0, the modules that now define its classes and functions.
_MOVED = {
    "_array": ["_core.array"],
    "_connect": ["_session.connect"],
    "_data_types": ["_numpy.data_types"],
    "_device": ["_session.device"],
    "_downloads": ["_core.downloads"],
    "_einsum": ["_numpy.products"],
    "_extras": ["_numpy.logic"],
    "_functions": ["_core.conversion"],
    "_generated": [],
    "_generated.fft": ["_ops.fft"],
    "_generated.linalg": ["_ops.linalg"],
    "_generated.main": ["_ops.main"],
    "_generated.nn": ["_ops.nn"],
    "_generated.special": ["_ops.special"],
    "_inspection": ["_numpy.inspection"],
    "_methods": ["_numpy.methods"],
    "_numpy_math": ["_numpy.statistics"],
    "_numpy_names": ["_numpy.manipulation"],
    "_random": ["_numpy.random"],
    "_reads": ["_core.reads"],
    "_session": ["_session.session"],
    "_standard": ["_numpy.standard"],
    "_unpickled": ["_interop.pickling"],
}


def _keep_importable(old: str, homes: list[str]) -> None:
    thin = sys.modules.setdefault(old, ModuleType(old, "A path that released pickles hold."))
    parent, _, name = old.rpartition(".")
    setattr(sys.modules[parent], name, thin)
    for home in homes:
        for name, value in vars(importlib.import_module(home)).items():
            if getattr(value, "__module__", None) == home:
                setattr(thin, name, value)


for _old, _homes in _MOVED.items():
    _keep_importable(f"tensorwire.{_old}", [f"tensorwire.{home}" for home in _homes])
