"""The classes of NumPy's `polynomial`, made to evaluate on the server. Coefficients stay here."""

from __future__ import annotations

from typing import Any

from numpy import polynomial

from tensorwire._core.array import Array
from tensorwire._numpy.host import downloaded


class _OnServer:
    def __init__(self: Any, coef: Any, *settings: Any, **named: Any) -> None:
        super().__init__(downloaded(coef), *downloaded(settings), **downloaded(named))  # type: ignore[call-arg]

    def __call__(self: Any, arg: Any) -> Any:
        if not isinstance(arg, Array):
            return super().__call__(arg)  # type: ignore[misc]
        offset, scale = map(float, self.mapparms())
        return self._val(offset + scale * arg, self.coef)  # which uses only operators

    @classmethod
    def fit(cls, *values: Any, **named: Any) -> Any:
        """The series that fits points by least squares. They are downloaded."""
        return super().fit(*downloaded(values), **downloaded(named))  # type: ignore[misc]


class Polynomial(_OnServer, polynomial.Polynomial):
    """A power series."""


class Chebyshev(_OnServer, polynomial.Chebyshev):
    """A Chebyshev series."""


class Hermite(_OnServer, polynomial.Hermite):
    """A series of the physicists' Hermite polynomials."""


class HermiteE(_OnServer, polynomial.HermiteE):
    """A series of the probabilists' Hermite polynomials."""


class Laguerre(_OnServer, polynomial.Laguerre):
    """A Laguerre series."""


class Legendre(_OnServer, polynomial.Legendre):
    """A Legendre series."""
