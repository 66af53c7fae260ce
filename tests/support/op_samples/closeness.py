import numpy as np

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from tensorwire.errors import ShapeError
from tensorwire_api import dtypes


@samples("isclose")
def isclose(make):
    for shape in SHAPES:
        yield call(make(*shape), make(*shape), 0.25, 1)
    yield call(make(9), 1)
    yield call(1.000001, make(9))
    yield call(make(3, 1), make(4), atol=np.array([0, 1, 2, 4.0]))
    if make.dtype in dtypes.INEXACT:
        odd = make.exactly([np.nan, np.inf, -np.inf, 1])
        yield call(odd[:, None], odd)
        yield call(odd[:, None], odd, equal_nan=True)


bad(
    ShapeError,
    "isclose: shapes (2,) and (3,) and () do not broadcast",
    lambda: tw.isclose(tw.ones(2), tw.ones(3)),
)
