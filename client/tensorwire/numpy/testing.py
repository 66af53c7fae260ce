"""NumPy's `testing`. Its assertions download the arrays, so that a failure can show them."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

from numpy import testing as _numpys
from numpy.testing import TestCase as TestCase
from numpy.testing import assert_no_warnings as assert_no_warnings
from numpy.testing import assert_raises as assert_raises
from numpy.testing import assert_raises_regex as assert_raises_regex
from numpy.testing import assert_string_equal as assert_string_equal
from numpy.testing import assert_warns as assert_warns
from numpy.testing import suppress_warnings as suppress_warnings

from tensorwire._numpy.host import on_host as _on_host


def _assertion(function: _Callable[..., _Any]) -> _Callable[..., _Any]:
    return _on_host(function, __name__, f"`numpy.testing.{function.__name__}`, on downloads.")


assert_ = _assertion(_numpys.assert_)
assert_allclose = _assertion(_numpys.assert_allclose)
assert_almost_equal = _assertion(_numpys.assert_almost_equal)
assert_approx_equal = _assertion(_numpys.assert_approx_equal)
assert_array_almost_equal = _assertion(_numpys.assert_array_almost_equal)
assert_array_almost_equal_nulp = _assertion(_numpys.assert_array_almost_equal_nulp)
assert_array_compare = _assertion(_numpys.assert_array_compare)
assert_array_equal = _assertion(_numpys.assert_array_equal)
assert_array_less = _assertion(_numpys.assert_array_less)
assert_array_max_ulp = _assertion(_numpys.assert_array_max_ulp)
assert_equal = _assertion(_numpys.assert_equal)
