"""Kernels: how each op computes. Importing this package registers them all."""

from tensorwire_server.kernels import (
    creation,
    elementwise,
    indexing,
    linalg,
    manipulation,
    nn,
    reductions,
    searching,
)

__all__ = [
    "creation",
    "elementwise",
    "indexing",
    "linalg",
    "manipulation",
    "nn",
    "reductions",
    "searching",
]
