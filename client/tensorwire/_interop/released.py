"""The module paths of earlier releases, kept importable because pickles hold them.

A pickle names a class or a function by the module that defined it. When one moves, add its old
path here. Importing that path then gives a thin module that has the same object in it.
"""

from __future__ import annotations

import sys
from types import ModuleType

from tensorwire import fft as public_fft
from tensorwire import linalg as public_linalg
from tensorwire._core import array, downloads, names, reads
from tensorwire._interop import pickling
from tensorwire._numpy import namespace
from tensorwire._numpy.creation import conversion
from tensorwire._numpy.memory import flags
from tensorwire._numpy.methods import whole
from tensorwire._numpy.random import generator
from tensorwire._ops import fft, linalg, main, nn, special
from tensorwire._session import connect, device, session
from tensorwire._standard import data_types, inspection
from tensorwire._standard import namespace as standard

_TOP: list[ModuleType] = [namespace, standard]
#: For each module of release 0.1.0, those that have its contents now. The last with a name wins.
_MOVED: dict[str, list[ModuleType]] = {
    "_array": [array, flags],
    "_connect": [connect],
    "_data_types": [data_types],
    "_device": [device],
    "_downloads": [downloads, conversion],
    "_einsum": _TOP,
    "_extras": _TOP,
    "_functions": [conversion, names, reads, *_TOP],
    "_generated": [],
    "_generated.fft": [fft, public_fft],
    "_generated.linalg": [linalg, public_linalg],
    "_generated.main": [main, *_TOP],
    "_generated.nn": [nn],
    "_generated.special": [special],
    "_inspection": [inspection],
    "_methods": [whole],
    "_numpy_math": _TOP,
    "_numpy_names": _TOP,
    "_random": [generator],
    "_reads": [reads],
    "_session": [session],
    "_standard": _TOP,
    "_unpickled": [pickling],
}


def _keep_importable(path: str, homes: list[ModuleType]) -> None:
    thin = sys.modules.setdefault(path, ModuleType(path, "A path that released pickles hold."))
    parent, _, last = path.rpartition(".")
    setattr(sys.modules[parent], last, thin)
    for home in homes:
        for name, value in vars(home).items():
            if callable(value):
                setattr(thin, name, value)


for _path, _homes in _MOVED.items():
    _keep_importable(f"tensorwire.{_path}", _homes)
