"""Fourier, cosine and sine transforms."""

from tensorwire._scipy.fft import *  # noqa: F403
from tensorwire._scipy.support import lacking as _lacking
from tensorwire.fft import fftfreq as fftfreq
from tensorwire.fft import fftshift as fftshift
from tensorwire.fft import ifftshift as ifftshift
from tensorwire.fft import rfftfreq as rfftfreq

__getattr__ = _lacking(__name__)
