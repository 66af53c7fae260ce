"""Every ufunc, under each of its names."""

import numpy as np

from tensorwire._numpy.ufuncs import composed
from tensorwire._numpy.ufuncs.ufunc import ufunc
from tensorwire_api.ops import elementwise, linalg, products

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_count",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "conj",
    "conjugate",
    "copysign",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "divide",
    "divmod",
    "equal",
    "exp",
    "exp2",
    "expm1",
    "fabs",
    "float_power",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "frexp",
    "gcd",
    "greater",
    "greater_equal",
    "heaviside",
    "hypot",
    "invert",
    "isfinite",
    "isinf",
    "isnan",
    "lcm",
    "ldexp",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "log10",
    "log1p",
    "log2",
    "logaddexp",
    "logaddexp2",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "matmul",
    "matvec",
    "maximum",
    "minimum",
    "mod",
    "modf",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "power",
    "rad2deg",
    "radians",
    "reciprocal",
    "remainder",
    "right_shift",
    "rint",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "spacing",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
    "vecdot",
    "vecmat",
]

abs = absolute = ufunc(np.absolute, elementwise.abs_)
acos = arccos = ufunc(np.arccos, elementwise.acos)
acosh = arccosh = ufunc(np.arccosh, elementwise.acosh)
add = ufunc(np.add, elementwise.add)
arcsin = asin = ufunc(np.arcsin, elementwise.asin)
arcsinh = asinh = ufunc(np.arcsinh, elementwise.asinh)
arctan = atan = ufunc(np.arctan, elementwise.atan)
arctan2 = atan2 = ufunc(np.arctan2, elementwise.atan2)
arctanh = atanh = ufunc(np.arctanh, elementwise.atanh)
bitwise_and = ufunc(np.bitwise_and, elementwise.bitwise_and)
bitwise_count = ufunc(np.bitwise_count, elementwise.bitwise_count)
bitwise_invert = bitwise_not = invert = ufunc(np.invert, elementwise.bitwise_invert)
bitwise_left_shift = left_shift = ufunc(np.left_shift, elementwise.bitwise_left_shift)
bitwise_or = ufunc(np.bitwise_or, elementwise.bitwise_or)
bitwise_right_shift = right_shift = ufunc(np.right_shift, elementwise.bitwise_right_shift)
bitwise_xor = ufunc(np.bitwise_xor, elementwise.bitwise_xor)
cbrt = ufunc(np.cbrt, elementwise.cbrt)
ceil = ufunc(np.ceil, elementwise.ceil)
conj = conjugate = ufunc(np.conjugate, elementwise.conj)
copysign = ufunc(np.copysign, elementwise.copysign)
cos = ufunc(np.cos, elementwise.cos)
cosh = ufunc(np.cosh, elementwise.cosh)
deg2rad = ufunc(np.deg2rad, composed.radians)
degrees = ufunc(np.degrees, composed.degrees)
divide = true_divide = ufunc(np.divide, elementwise.divide)
divmod = ufunc(np.divmod, composed.divmod_)
equal = ufunc(np.equal, elementwise.equal)
exp = ufunc(np.exp, elementwise.exp)
exp2 = ufunc(np.exp2, elementwise.exp2)
expm1 = ufunc(np.expm1, elementwise.expm1)
fabs = ufunc(np.fabs, composed.fabs)
float_power = ufunc(np.float_power, composed.float_power)
floor = ufunc(np.floor, elementwise.floor)
floor_divide = ufunc(np.floor_divide, elementwise.floor_divide)
fmax = ufunc(np.fmax, composed.fmax)
fmin = ufunc(np.fmin, composed.fmin)
fmod = ufunc(np.fmod, composed.fmod)
frexp = ufunc(np.frexp, composed.frexp)
gcd = ufunc(np.gcd, elementwise.gcd)
greater = ufunc(np.greater, elementwise.greater)
greater_equal = ufunc(np.greater_equal, elementwise.greater_equal)
heaviside = ufunc(np.heaviside, composed.heaviside)
hypot = ufunc(np.hypot, elementwise.hypot)
isfinite = ufunc(np.isfinite, elementwise.isfinite)
isinf = ufunc(np.isinf, elementwise.isinf)
isnan = ufunc(np.isnan, elementwise.isnan)
lcm = ufunc(np.lcm, composed.lcm)
ldexp = ufunc(np.ldexp, elementwise.ldexp)
less = ufunc(np.less, elementwise.less)
less_equal = ufunc(np.less_equal, elementwise.less_equal)
log = ufunc(np.log, elementwise.log)
log10 = ufunc(np.log10, elementwise.log10)
log1p = ufunc(np.log1p, elementwise.log1p)
log2 = ufunc(np.log2, elementwise.log2)
logaddexp = ufunc(np.logaddexp, elementwise.logaddexp)
logaddexp2 = ufunc(np.logaddexp2, composed.logaddexp2)
logical_and = ufunc(np.logical_and, elementwise.logical_and)
logical_not = ufunc(np.logical_not, elementwise.logical_not)
logical_or = ufunc(np.logical_or, elementwise.logical_or)
logical_xor = ufunc(np.logical_xor, elementwise.logical_xor)
matmul = ufunc(np.matmul, linalg.matmul)
matvec = ufunc(np.matvec, composed.matvec)
maximum = ufunc(np.maximum, elementwise.maximum)
minimum = ufunc(np.minimum, elementwise.minimum)
mod = remainder = ufunc(np.remainder, elementwise.remainder)
modf = ufunc(np.modf, composed.modf)
multiply = ufunc(np.multiply, elementwise.multiply)
negative = ufunc(np.negative, elementwise.negative)
nextafter = ufunc(np.nextafter, elementwise.nextafter)
not_equal = ufunc(np.not_equal, elementwise.not_equal)
positive = ufunc(np.positive, elementwise.positive)
pow = power = ufunc(np.power, elementwise.pow_)
rad2deg = ufunc(np.rad2deg, composed.degrees)
radians = ufunc(np.radians, composed.radians)
reciprocal = ufunc(np.reciprocal, elementwise.reciprocal)
rint = ufunc(np.rint, composed.rint)
sign = ufunc(np.sign, elementwise.sign)
signbit = ufunc(np.signbit, elementwise.signbit)
sin = ufunc(np.sin, elementwise.sin)
sinh = ufunc(np.sinh, elementwise.sinh)
spacing = ufunc(np.spacing, composed.spacing)
sqrt = ufunc(np.sqrt, elementwise.sqrt)
square = ufunc(np.square, elementwise.square)
subtract = ufunc(np.subtract, elementwise.subtract)
tan = ufunc(np.tan, elementwise.tan)
tanh = ufunc(np.tanh, elementwise.tanh)
trunc = ufunc(np.trunc, elementwise.trunc)
vecdot = ufunc(np.vecdot, products.vecdot)
vecmat = ufunc(np.vecmat, composed.vecmat)
