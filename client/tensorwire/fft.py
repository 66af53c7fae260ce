"""Discrete Fourier transforms."""

from tensorwire._ops.fft import *  # noqa: F403
