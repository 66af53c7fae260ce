"""Writes `pickles.pickle`: a dict of pickles, of everything public that pickles.

The file that is checked in was written by release 0.1.0, and must never be written again by later
code. Pickles name modules, so it is what keeps those modules' paths importable.
"""

import contextlib
import importlib
import pickle
import sys
from pathlib import Path

import numpy as np

import tensorwire as tw
import tensorwire.dask
from tensorwire import _downloads, _functions, _generated, errors
from tensorwire.dask._meta import Meta
from tensorwire.dask._random import BitGenerator, RandomState
from tensorwire_api import dtypes
from tensorwire_api.errors import not_found

MODULES = "", ".dask", ".errors", ".fft", ".linalg", ".nn", ".random", ".special"


def public_names():
    """Functions and classes are pickled by name, as when a scikit-learn pipeline holds one."""
    for suffix in (*MODULES, ".lib.stride_tricks"):
        module = importlib.import_module("tensorwire" + suffix)
        for name, value in vars(module).items():
            if callable(value) and (name.endswith("__") or not name.startswith("_")):
                with contextlib.suppress(pickle.PicklingError):  # a few wrappers never did pickle
                    pickle.dumps(value)
                    yield f"{module.__name__}:{name}", value


def result_tuples():
    for module in _generated.main, _generated.linalg:
        for name, kind in vars(module).items():
            if name.endswith("Result"):
                yield name, kind(*(tw.full(1, place) for place in range(len(kind._fields))))


def failure(action):
    try:
        action()
    except errors.Error as error:
        return error
    raise AssertionError("it did not fail")


def everything(session):
    x = tw.arange(6.0).reshape(2, 3)
    used = tw.random.default_rng(7, device="cpu:0")
    used.random(3)
    kinds = [getattr(errors, name) for name in errors.__all__]
    kinds += _downloads.CopyNeededError, _functions._NoDLPackError
    return {
        "arrays": {dtypes.name(dtype): x.astype(dtype) for dtype in dtypes.ALL},
        "view": x.T[::-1],
        "scalar": x.sum(),
        "empty": x[:0],
        "unpickled": pickle.loads(pickle.dumps(x)),
        "generator": used,
        "generator's next draw": pickle.loads(pickle.dumps(used)).random(3).numpy().tolist(),
        "errors": {kind.__name__: kind("{what} failed", what="it") for kind in kinds},
        "error classes": {kind.__name__: kind for kind in kinds},
        "error from a server": failure(lambda: tw.lookup("absent")),
        "error with a reason of its own": not_found("file", "a.npy", ["b.npy"]),
        "warning": tw.ImplicitDownloadWarning("downloaded"),
        "results": dict(result_tuples()),
        "finfo": tw.finfo(tw.float32),
        "iinfo": tw.iinfo(tw.int8),
        "flags": x.T.flags,
        "stats": type(session.stats())(1, 2, 3, 4, 5),
        "info": tw.__array_namespace_info__(),
        "names": dict(public_names()),
        "bound method": x.sum,
        "unbound methods": [tw.Array.numpy, tw.random.Generator.random],
        "dask plugin": tensorwire.dask.Plugin(["127.0.0.1:1", "127.0.0.1:2"]),
        "dask meta": Meta(np.empty((0, 0), "float32")),
        "dask generators": [BitGenerator(3), RandomState(3)],
    }


if __name__ == "__main__":
    with tw.connect() as session:
        pickles = {name: pickle.dumps(value, 4) for name, value in everything(session).items()}
    Path(sys.argv[1]).write_bytes(pickle.dumps(pickles, 4))
