import numpy as np
import scipy.special

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from support.op_samples.nn import in_float64
from tensorwire.errors import DTypeError, IndexOutOfRangeError, InvalidValueError, ShapeError
from tensorwire_api import dtypes


@in_float64
def summed_products(x, weight, bias=0):
    return (x[..., None, :] * weight).sum(axis=-1) + bias


@samples("nn.linear", oracle=summed_products, over=dtypes.FLOAT)
def linear(make):
    yield call(make(4), make(3, 4))
    yield call(make(0, 4), make(3, 4), make(3))
    yield call(make(2, 0), make(3, 0), make(3))
    yield call(make(2, 5, 4), make(3, 4), bias=make(3))


@samples("nn.embedding", oracle=lambda x, weight, padding_idx=None: weight[x])
def embedding(make):
    for shape in SHAPES:
        yield call(np.asarray(make.rng.integers(0, 5, shape)), make(5, 3))
    yield call(np.array([4, 0], "uint8"), make(5, 3), padding_idx=0)


@in_float64
def query_by_query(query, key, value, mask=None, is_causal=False, scale=None, enable_gqa=False):
    if enable_gqa:
        key, value = (x.repeat(query.shape[-3] // x.shape[-3], axis=-3) for x in (key, value))
    batch = np.broadcast_shapes(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    query, key, value = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (query, key, value))
    mask = np.broadcast_to(True if mask is None else mask, (*query.shape[:-1], key.shape[-2]))
    found = np.zeros((*query.shape[:-1], value.shape[-1]))
    for at in np.ndindex(query.shape[:-1]):
        scores = key[at[:-1]] @ query[at] * (scale or query.shape[-1] ** -0.5)
        scores += np.where(mask[at], 0, -np.inf) if mask.dtype == bool else mask[at]
        if is_causal:
            scores[at[-1] + 1 :] = -np.inf
        if (scores > -np.inf).any():
            found[at] = scipy.special.softmax(scores) @ value[at[:-1]]
    return found


@samples("nn.scaled_dot_product_attention", oracle=query_by_query, over=dtypes.FLOAT, tolerance=8)
def attention(make):
    yield call(make(3, 4), make(5, 4), make(5, 2))
    yield call(make(0, 3, 4), make(5, 4), make(5, 2))
    yield call(make(3, 4), make(0, 4), make(0, 2))
    yield call(make(2, 1, 3, 4), make(3, 5, 4), make(1, 1, 5, 2), make(3, 5), scale=0.125)
    yield call(make(2, 3, 4), make(2, 5, 4), make(2, 5, 4), np.tri(3, 5, -1, dtype=bool))
    yield call(make(2, 3, 4), make(2, 5, 4), make(2, 5, 4), is_causal=True)
    yield call(make(5, 4), make(3, 4), make(3, 4), np.array([False, True, True]), is_causal=True)
    yield call(make(2, 6, 3, 4), make(2, 2, 5, 4), make(3, 5, 2), enable_gqa=True)


bad(
    ShapeError,
    "nn.linear: x has shape (2, 3) and weight (3, 4), and their last lengths must be equal",
    lambda: tw.nn.linear(tw.ones((2, 3)), tw.ones((3, 4))),
)
bad(
    DTypeError,
    "nn.linear: dtypes must be the same, but x is float32, weight is float64",
    lambda: tw.nn.linear(tw.ones(3, dtype="float32"), tw.ones((4, 3))),
)
bad(
    IndexOutOfRangeError,
    "nn.embedding: index -1 is out of range for axis 0 with length 4",
    lambda: tw.nn.embedding([0, -1], tw.ones((4, 3))),
)
bad(
    InvalidValueError,
    "nn.scaled_dot_product_attention: dropout_p is 0.1, but there is only inference",
    lambda: tw.nn.scaled_dot_product_attention(*[tw.ones((2, 2))] * 3, dropout_p=0.1),
)
bad(
    ShapeError,
    "nn.scaled_dot_product_attention: query has 3 heads, which is no multiple of the 2 of key",
    lambda: tw.nn.scaled_dot_product_attention(
        tw.ones((3, 1, 1)), tw.ones((2, 1, 1)), tw.ones((2, 1, 1)), enable_gqa=True
    ),
)
