"""The oracle is SciPy in double precision, so these check the type rules and the wiring."""

import numpy as np
import scipy.special

import tensorwire as tw
from support.op_samples import bad, call, samples
from tensorwire.errors import AxisError, DTypeError
from tensorwire_api import dtypes
from tensorwire_api.ops import OPS
from tensorwire_api.ops.special import Special

TAKE_COMPLEX = "gamma", "loggamma", "digamma", "xlogy", "xlog1py"
# Every integer dtype takes one path, so two of them stand for the rest.
OVER = (dtypes.bool_, dtypes.int8, dtypes.uint64, *dtypes.INEXACT)


def in_double(name):
    def oracle(*operands, **settings):
        dtype = np.result_type(*operands, 1.0)
        if dtype.kind == "c" and name not in TAKE_COMPLEX:
            raise TypeError
        wide = [np.asarray(x, np.result_type(dtype, "float64")) for x in operands]
        return np.asarray(getattr(scipy.special, name)(*wide, **settings)).astype(dtype)

    return oracle


def with_arity(arity):
    def generate(make):
        yield call(*(make(low=-2, high=2) for _ in range(arity)))
        yield call(*(make(0, 2) for _ in range(arity)))
        yield call(
            *(make(3, 1, low=-2, high=2) for _ in range(arity - 1)), make(3, 4, low=0, high=1)
        )
        yield call(make(6, low=-2, high=2), *[2, 0.25][3 - arity :])

    return generate


for op in OPS.values():
    if isinstance(op, Special):
        oracle = in_double(op.name.removeprefix("special."))
        generate = with_arity(len(op.signature.positional))
        samples(op.name, oracle=oracle, over=OVER, tolerance=4)(generate)


@samples("special.softmax", oracle=in_double("softmax"), tolerance=4)
@samples("special.log_softmax", oracle=in_double("log_softmax"), tolerance=4)
def normalised(make):
    yield call(make())
    yield call(make(3, 4))
    yield call(make(0, 3), axis=1)
    yield call(make(2, 3, 2), axis=(0, -1))
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly([1000, 1000, -np.inf]))


@samples("special.logsumexp", oracle=in_double("logsumexp"), tolerance=4)
def logsumexp(make):
    yield from normalised(make)
    yield call(make(3, 4), axis=0, keepdims=True)
    yield call(make(2, 0), axis=1)
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly([[-np.inf, -np.inf], [np.inf, 1], [np.nan, 1]]), axis=1)


bad(DTypeError, "special.erf: is not defined for complex128", lambda: tw.special.erf([1j]))
bad(
    AxisError,
    "special.softmax: axis 1 is out of range for shape (2,)",
    lambda: tw.special.softmax([1, 2], 1),
)
