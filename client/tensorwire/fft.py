"""Discrete Fourier transforms."""

from tensorwire._numpy.linear_algebra.fft import *  # noqa: F403
