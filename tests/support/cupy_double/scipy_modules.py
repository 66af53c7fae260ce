"""The double's `cupyx.scipy`: SciPy's answers, behind the installed CuPy's signatures.

Most of those modules cannot be imported without cuBLAS, so their source is parsed. Where CuPy has
less than SciPy, or means something else by a parameter, a call fails here.
"""

import ast
import functools
import importlib
import inspect
import math
import threading
import types
from pathlib import Path

import cupyx
import numpy as np

from support.cupy_double import arrays

SOURCE = Path(cupyx.__file__).parent.parent
_parsing = threading.Lock()  # Python 3.11 cannot parse in two threads at once
NAMES = "fft", "linalg", "ndimage", "signal", "sparse", "sparse.linalg"


@functools.cache
def _statements(module):
    path = SOURCE.joinpath(*module.split("."))
    return ast.parse(
        (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text()
    ).body


def definition(module, name):
    for node in _statements(module):
        if getattr(node, "name", None) == name:
            return node
        if isinstance(node, ast.ImportFrom) and name in (each.name for each in node.names):
            return definition(node.module, name)
    raise AttributeError(f"{module} has no {name}")


def signature_of(module, name):
    parameters = definition(module, name).args
    parameters.defaults = [ast.Constant(None) for _ in parameters.defaults]
    parameters.kw_defaults = [each and ast.Constant(None) for each in parameters.kw_defaults]
    for each in ast.walk(parameters):
        each.annotation = None
    return inspect.signature(eval(f"lambda {ast.unparse(parameters)}: 0"))


def _limits(module, name, given):
    """What CuPy's function needs, or gets wrong, by the names of its parameters."""
    x = next(iter(given.values()))
    if module == "ndimage":
        assert not math.isnan(given.get("cval", 0)) or given["cval"] is np.nan
        assert name != "zoom", "it forgets cval"
        assert name != "distance_transform_edt" or x.ndim in (2, 3)
        assert given.get("iterations", 1) == 1 or given.get("brute_force")
        assert name != "uniform_filter1d" or given["output"].kind == "f", "it rounds down"
        assert name != "affine_transform" or given.pop("float64_coords")
        if given.get("order", 0) > 1 and given.get("prefilter", True):
            assert max(x.shape) <= 2**15, "over 1,024 threads in a block"
        if name in ("affine_transform", "map_coordinates"):
            assert given["mode"] != "wrap" or 1 not in x.shape, "a division by zero"
    elif module == "fft":
        assert given["type"] in (2, 3)
    elif module == "signal":
        assert given.get("zi") is None, "its state is not SciPy's"
        assert name != "convolve" or x.dtype.kind in "fc"
    elif name == "eigsh":
        assert given["which"] in ("LM", "LA", "SA")


class Sparse:
    """One of CuPy's sparse matrices, with the members that the kernels use."""

    def __init__(self, host):
        assert host.dtype.char in "?fdFD", "cuSPARSE has no integers"
        self._host, self.shape, self.dtype = host, host.shape, host.dtype

    def __getattr__(self, name):
        if name in ("data", "indices", "indptr"):
            return arrays.wrapped(getattr(self._host, name))
        if name in ("T", "has_canonical_format"):
            return _wrapped(getattr(self._host, name))
        assert name in ("copy", "dot", "eliminate_zeros", "multiply", "sum_duplicates", "tocsr")
        return lambda *others: _wrapped(getattr(self._host, name)(*map(_operand, others)))

    def __matmul__(self, other):
        return _wrapped(_operand(self) @ _operand(other))

    def __add__(self, other):
        return _wrapped(_operand(self) + _operand(other))

    def __sub__(self, other):
        return _wrapped(_operand(self) - _operand(other))


class Operator:
    def __init__(self, shape, matvec, dtype):
        linalg = importlib.import_module("scipy.sparse.linalg")
        self._host = linalg.LinearOperator(
            shape, lambda x: _operand(matvec(arrays.wrapped(x.copy()))), dtype=dtype
        )


def _operand(value):
    if isinstance(value, Sparse):
        assert value.has_canonical_format, "CuPy would sort the caller's arrays in place"
    return value._host if isinstance(value, Sparse | Operator) else arrays.unwrapped(value)


def _wrapped(value):
    return Sparse(value) if hasattr(value, "tocsr") else arrays.wrapped(value)


class Module(types.ModuleType):
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        short = self.__name__.removeprefix("cupyx.scipy.")
        host = getattr(importlib.import_module(f"scipy.{short}"), name)
        with _parsing:
            is_class = isinstance(definition(self.__name__, name), ast.ClassDef)
            signature = None if is_class else signature_of(self.__name__, name)
        if is_class:
            if name == "LinearOperator":
                return Operator
            return lambda arg1, shape, copy=False: Sparse(host(_operand(arg1), shape, copy=copy))

        def function(*arguments, **settings):
            given = signature.bind(*arguments, **settings).arguments
            _limits(short, name, given)
            first, *others = given
            with np.errstate(all="ignore"):
                return _wrapped(
                    host(_operand(given[first]), **{k: _operand(given[k]) for k in others})
                )

        setattr(self, name, function)
        return function


def modules():
    return {f"cupyx.scipy.{name}": Module(f"cupyx.scipy.{name}") for name in NAMES}
