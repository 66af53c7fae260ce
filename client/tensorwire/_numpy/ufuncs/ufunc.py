"""The class of `add`, `exp` and their like."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.checks import errors_of
from tensorwire._core.conversion import together
from tensorwire._core.dispatch import call
from tensorwire._numpy.ufuncs import folds, unbuffered
from tensorwire._numpy.ufuncs.calls import apply
from tensorwire_api import errors
from tensorwire_api.schema.declare import Op

__all__ = ["ufunc"]

_COMMON = {"casting": "same_kind", "order": "K", "dtype": None, "subok": True, "signature": None}


class ufunc:
    """A function of elements, with the keywords, methods and type rules of NumPy's of that name."""

    def __init__(self, like: np.ufunc, compute: Op | Callable[..., Any]) -> None:
        """`compute` is an op, or else a function of arrays that have the dtypes of the loop."""
        self._like, self._compute = like, compute
        self._op = compute if isinstance(compute, Op) and not like.signature else None
        """The op, if a call with no keywords can go straight to it."""
        self.__name__ = self.__qualname__ = like.__name__
        self.__module__ = "tensorwire"  # where a pickle finds it
        self.__doc__ = compute.doc if isinstance(compute, Op) else compute.__doc__
        self.nin, self.nout, self.nargs = like.nin, like.nout, like.nargs
        self._inputs = ["x"] if like.nin == 1 else [f"x{n + 1}" for n in range(like.nin)]
        self.identity, self.signature = like.identity, like.signature

    def __call__(self, /, *values: Any, **named: Any) -> Any:
        """Apply it. Any values after the inputs are where the results go."""
        if not named and len(values) == self.nin and self._op is not None:
            return call(Array, self._op, values)
        with errors_of(self.__name__):
            while len(values) < self.nin and (name := self._inputs[len(values)]) in named:
                values = (*values, named.pop(name))  # the release took them by name too
            inputs, outs = values[: self.nin], values[self.nin :]
            if len(inputs) < self.nin or len(outs) > self.nout or (outs and "out" in named):
                raise errors.SignatureError(
                    "takes {inputs} and then out, but was given {given} values",
                    inputs=", ".join(self._inputs),
                    given=len(values),
                )
            if outs:
                named["out"] = (*outs, *[None] * (self.nout - len(outs)))
            return apply(self._like, self._compute, inputs, **named)

    reduce, accumulate, reduceat = folds.reduce, folds.accumulate, folds.reduceat
    at = unbuffered.at

    def outer(self, A: Any, B: Any, /, **kwargs: Any) -> Any:
        """Apply it to each element of `A` with each of `B`. The axes of `A` come first."""
        if self.nin != 2 or self.signature:
            raise errors.InvalidValueError("{op}: outer needs two operands", op=self.__name__)
        first, second = together(A, B)
        return self(first[(..., *[None] * second.ndim)], second, **kwargs)

    @property
    def types(self) -> list[str]:
        """NumPy's codes for the dtypes of each loop that the server has."""
        return [each for each in self._like.types if not {*each} & {*"gGmMO"}]

    @property
    def ntypes(self) -> int:
        """The number of loops."""
        return len(self.types)

    def resolve_dtypes(self, dtypes: Any, **options: Any) -> Any:
        """The dtypes of the loop that a call with these would use."""
        return self._like.resolve_dtypes(dtypes, **options)

    def __getattr__(self, name: str) -> Any:
        if name != "__signature__":  # as a property, that would be the class's signature too
            raise AttributeError(f"a ufunc has no attribute {name!r}")
        kind = inspect.Parameter
        own: dict[str, Any] = {"where": True}
        if self.signature:
            own = {"axes": None, "axis": -1 if self._like is np.vecdot else None, "keepdims": False}
        out = None if self.nout == 1 else (None,) * self.nout
        return inspect.Signature(
            [kind(each, kind.POSITIONAL_ONLY) for each in self._inputs]
            + [kind("out", kind.POSITIONAL_OR_KEYWORD, default=out)]
            + [kind(n, kind.KEYWORD_ONLY, default=v) for n, v in (own | _COMMON).items()]
        )

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"

    def __reduce__(self) -> str:
        return self.__name__
