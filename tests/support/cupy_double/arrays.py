"""The double's array, and calls that take such arrays: NumPy's, behind CuPy's signatures."""

import functools
import inspect
import re
import types

import cupy
import numpy as np

from support.cupy_double import runtime

xp = None  # the installed double, whose ufuncs the operators call
METHODS = {}  # those that differ from NumPy's
_UPLOADING = ("array", "asarray")
_TAKING_NO_ARRAY = "arange empty eye full linspace ones zeros result_type".split()  # noqa: SIM905
_REAL = cupy.ndarray


def signature_of(real):
    """Cython keeps a method's signature only as the first line of its doc."""
    try:
        return inspect.signature(real)
    except ValueError:
        listed = re.match(r"[\w.]+\((.*)\)", real.__doc__)[1]
        untyped = re.sub(r"(^|, )\w+ (?=\w)", r"\1", re.sub(r": [\w.]+", "", listed))
        return inspect.signature(eval(f"lambda {untyped}: 0"))


def unwrapped(value):
    if isinstance(value, ndarray):
        runtime.require_current(value._device)
        return value._host
    if isinstance(value, np.ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    if type(value) in (tuple, list):
        return type(value)(map(unwrapped, value))
    return value


def wrapped(value, given=()):
    """A result as CuPy gives it: never a scalar, and with a `base` if it is a view."""
    if isinstance(value, tuple | list):
        return tuple(wrapped(each, given) for each in value)
    if not isinstance(value, np.ndarray | np.generic):
        return value
    array = object.__new__(ndarray)
    array._hold(np.asarray(value))
    for other in given:
        if isinstance(other, ndarray) and other._owner is array._owner:
            if other._host is value:
                return other
            array.base = other if other.base is None else other.base
    return array


def call(host, arguments, settings):
    with np.errstate(all="ignore"):
        found = host(*unwrapped(arguments), **{k: unwrapped(v) for k, v in settings.items()})
    return wrapped(found, (*arguments, *settings.values()))


def function(real, host):
    signature, name = signature_of(real), getattr(host, "__name__", "")

    def checked(*arguments, **settings):
        signature.bind(*arguments, **settings)
        first = arguments[0] if arguments else None
        if name in _UPLOADING:
            assert isinstance(first, ndarray) or np.ndim(first) == 0, "a detour through the host"
        elif name not in _TAKING_NO_ARRAY and not isinstance(first, ndarray | tuple | list):
            raise TypeError(f"{name} takes a cupy.ndarray, not {type(first)}")
        elif name == "ascontiguousarray" and len(arguments) == 1 and first.flags.c_contiguous:
            return first if first.ndim else first[None]  # with no launch to wait for
        return call(host, arguments, settings)

    return checked


class Ufunc:
    def __init__(self, real, host):
        self._real, self._host = real, host
        self._takes_complex = any("D" in loop for loop in real.types)

    def __call__(self, *operands, out=None, dtype=None):
        if len(operands) > self._real.nin:
            *operands, out = operands
        for x in operands:
            if not isinstance(x, ndarray | np.generic | int | float | complex):
                raise TypeError(f"Unsupported type {type(x)}")
            if type(x) is int and not -(2**63) <= x < 2**64:
                raise OverflowError("Python int too large to convert to C long")
            if np.dtype(getattr(x, "dtype", type(x))).kind == "c" and not self._takes_complex:
                raise TypeError(f"Wrong type of arguments for {self._real.name}")
        given = {"out": out, "dtype": dtype}
        return call(self._host, operands, {k: v for k, v in given.items() if v is not None})

    def at(self, a, indices, b=None):
        if a.dtype.char not in ("iIlLqQefd" if self._host is np.add else "iILQfd"):
            raise TypeError(f"cupy.add.at does not support {a.dtype}")
        call(self._host.at, (a, indices, b), {})


class ndarray:  # noqa: N801
    __array_ufunc__ = None

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        size = np.dtype(dtype).itemsize
        layout = {"shape": shape, "strides": strides, "typestr": f"V{size}", "version": 3}
        interface = layout | {"data": (memptr.ptr, False)}
        span = types.SimpleNamespace(__array_interface__=interface, base=memptr._owner)
        self._hold(np.asarray(span).view(dtype))

    def _hold(self, host):
        self._host, self.base = host, None
        self._device, self._owner = runtime.home(host)
        self.shape, self.dtype, self.strides = host.shape, host.dtype, host.strides
        self.ndim, self.size = host.ndim, host.size
        self.itemsize, self.nbytes = host.itemsize, host.nbytes

    @property
    def flags(self):
        ours = self._host.flags
        return types.SimpleNamespace(c_contiguous=ours.c_contiguous, f_contiguous=ours.f_contiguous)

    @property
    def data(self):
        return runtime.MemoryPointer(self._owner, self._host.ctypes.data)

    def __getattr__(self, name):
        if name.startswith("_") or name in ("get", "set", "tolist", "tobytes", "flat"):
            raise AttributeError(name)
        if not callable(getattr(_REAL, name)):
            return wrapped(getattr(self._host, name), [self])
        return functools.partial(_method(name), self)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __getitem__(self, index):
        items = index if isinstance(index, tuple) else (index,)
        if any(isinstance(item, ndarray | list | bool) for item in items):
            return call(METHODS["gather"], (self, items), {})
        # A view launches nothing, and an element is a view too.
        return wrapped(self._host[items if Ellipsis in items else (*items, ...)], [self])

    def __setitem__(self, index, value):
        call(METHODS["assign"], (self, index if isinstance(index, tuple) else (index,), value), {})

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[place] for place in range(len(self)))

    def __bool__(self):
        return bool(unwrapped(self))

    def __int__(self):
        return int(unwrapped(self))

    def __float__(self):
        return float(unwrapped(self))


@functools.cache
def _method(name):
    return function(getattr(_REAL, name), METHODS.get(name) or getattr(np.ndarray, name))


def _define(operator, name):
    forms = {
        f"__{operator}__": lambda *operands: getattr(xp, name)(*operands),
        f"__r{operator}__": lambda x, y: getattr(xp, name)(y, x),
        f"__i{operator}__": lambda x, y: getattr(xp, name)(x, y, out=x),
    }
    for form, method in forms.items():
        if hasattr(_REAL, form):
            setattr(ndarray, form, method)


for _pair in """
    add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide mod:remainder pow:power
    matmul:matmul and:bitwise_and or:bitwise_or xor:bitwise_xor lshift:left_shift
    rshift:right_shift neg:negative abs:absolute invert:invert eq:equal ne:not_equal lt:less
    le:less_equal gt:greater ge:greater_equal
""".split():  # noqa: SIM905
    _define(*_pair.split(":"))
