"""The namespace's dtypes, which are NumPy's own objects, and its constants."""

from math import e, inf, nan, pi

from tensorwire_api.dtypes import (
    bfloat16,
    bool_,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

bool, intp = bool_, int64
newaxis = None

__all__ = [
    "e",
    "inf",
    "nan",
    "pi",
    "newaxis",
    "bool",
    "bool_",
    "intp",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
