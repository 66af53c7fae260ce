"""The one way in which a layer uses a higher one: the higher one adds methods to its class.

`Array` and `Session` are low in the package, since everything else is written with them. Yet some
of their methods need what stands above: `x.sum()` runs an op, `numpy.sort(x)` may reach any of our
functions, and `session.load` makes arrays. Each such method is written in the layer that has what
it needs, in a class that `extends` copies onto the real one. A call costs what any method's does.

`tensorwire/__init__.py` imports every module that extends a class, so the classes are whole before
a program can see them. For type checkers alone, a class inherits from its extensions.
"""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import TypeVar

T = TypeVar("T", bound=type)


def extends(target: type) -> Callable[[T], T]:
    """A class decorator that gives `target` the class's methods, none of which it may have yet."""

    def decorate(extension: T) -> T:
        for name, member in vars(extension).items():
            if name in ("__dict__", "__weakref__") or not hasattr(member, "__get__"):
                continue  # what Python puts in every class
            if name in vars(target):
                raise TypeError(f"{target.__name__} already has {name}")
            if isinstance(member, FunctionType) and member.__module__ == extension.__module__:
                # So that error messages and pickles name the class that users know.
                member.__module__ = target.__module__
                member.__qualname__ = f"{target.__name__}.{member.__name__}"
            setattr(target, name, member)
        return extension

    return decorate
