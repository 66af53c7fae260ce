"""Discrete Fourier transforms."""

from tensorwire._generated.fft import *  # noqa: F403
