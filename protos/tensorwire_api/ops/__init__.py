"""Every op, declared once. Importing this package fills `OPS`."""

from tensorwire_api.declare import OPS
from tensorwire_api.ops import (
    creation,
    elementwise,
    indexing,
    linalg,
    manipulation,
    memory,
    nn,
    reductions,
    searching,
)

__all__ = [
    "OPS",
    "creation",
    "elementwise",
    "indexing",
    "linalg",
    "manipulation",
    "memory",
    "nn",
    "reductions",
    "searching",
]
