import scipy.special

import tensorwire as tw
from op_samples import bad, call, samples
from tensorwire.errors import DTypeError
from tensorwire_api import dtypes


@samples("nn.softmax", oracle=scipy.special.softmax, over=dtypes.FLOAT)
def softmax(make):
    yield call(make(5), axis=-1)
    yield call(make(0, 3), axis=1)
    yield call(make(2, 3, 4), axis=1)
    yield call(make.exactly([1000, 1000]), axis=0)


bad(
    DTypeError,
    "nn.softmax: x is int64, and must be one of float16, bfloat16, float32, float64",
    lambda: tw.nn.softmax(tw.arange(3)),
)
