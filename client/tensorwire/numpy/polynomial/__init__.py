"""NumPy's `polynomial`. Coefficients stay on the host, and a series is evaluated on the server."""

from numpy.polynomial import set_default_printstyle as set_default_printstyle

from tensorwire._numpy.polynomials.series import Chebyshev as Chebyshev
from tensorwire._numpy.polynomials.series import Hermite as Hermite
from tensorwire._numpy.polynomials.series import HermiteE as HermiteE
from tensorwire._numpy.polynomials.series import Laguerre as Laguerre
from tensorwire._numpy.polynomials.series import Legendre as Legendre
from tensorwire._numpy.polynomials.series import Polynomial as Polynomial
from tensorwire.numpy.polynomial import chebyshev as chebyshev
from tensorwire.numpy.polynomial import hermite as hermite
from tensorwire.numpy.polynomial import hermite_e as hermite_e
from tensorwire.numpy.polynomial import laguerre as laguerre
from tensorwire.numpy.polynomial import legendre as legendre
from tensorwire.numpy.polynomial import polynomial as polynomial
