"""Each oracle finds a gradient from the forward op's oracle, one element at a time."""

import numpy as np

import tensorwire as tw
from support.op_samples import bad, call, samples
from support.op_samples.nn_layers import query_by_query
from support.op_samples.nn_spatial import correlated
from tensorwire._core.dispatch import call as run
from tensorwire.errors import ShapeError
from tensorwire_api import dtypes
from tensorwire_api.ops import nn_gradients


def as_function(op):
    return lambda *values, **settings: run(tw.Array, op, values, settings)


def slopes(function, x, grad, step):
    """The gradient of `sum(function(x) * grad)`, by central differences."""
    found, x = np.zeros(x.shape), x.astype("float64")
    for place in np.ndindex(x.shape):
        change = np.zeros(x.shape)
        change[place] = step
        found[place] = ((function(x + change) - function(x - change)) * grad).sum() / (2 * step)
    return found.astype(grad.dtype)


def convolutions(make):
    """The gradient, the input and the weight, and then the settings."""
    yield make(2, 2, 2, 3), make(2, 1, 3, 3), make(2, 1, 2, 1)
    yield make(0, 1, 2, 2), make(0, 1, 3, 3), make(1, 1, 2, 2)
    yield make(1, 2, 2, 3), make(1, 2, 4, 3), make(2, 1, 2, 2), (2, 3), (1, 3), (2, 1), 2
    yield make(1, 1, 1, 1), make(1, 1, 2, 2), make(1, 1, 1, 1), 9, 3


def of_input(grad, weight, shape, *settings):
    return slopes(lambda x: correlated(x, weight, None, *settings), np.zeros(shape), grad, 1)


def of_weight(grad, x, shape, *settings):
    x = x.astype("float64")
    return slopes(lambda w: correlated(x, w, None, *settings), np.zeros(shape), grad, 1)


input_gradient = as_function(nn_gradients.conv2d_input_gradient)
weight_gradient = as_function(nn_gradients.conv2d_weight_gradient)
attention_gradients = as_function(nn_gradients.attention_gradients)


@samples("nn.conv2d_input_gradient", oracle=of_input, over=dtypes.FLOAT, function=input_gradient)
def conv2d_input_gradient(make):
    for grad, x, weight, *settings in convolutions(make):
        yield call(grad, weight, x.shape, *settings)


@samples("nn.conv2d_weight_gradient", oracle=of_weight, over=dtypes.FLOAT, function=weight_gradient)
def conv2d_weight_gradient(make):
    for grad, x, weight, *settings in convolutions(make):
        yield call(grad, x, weight.shape, *settings)


def of_attention(grad, query, key, value, *settings, **named):
    operands = [x.astype("float64") for x in (query, key, value)]

    def varying(place):
        return lambda x: query_by_query(
            *operands[:place], x, *operands[place + 1 :], *settings, **named
        )

    return tuple(slopes(varying(place), x, grad, 1e-5) for place, x in enumerate(operands))


@samples(
    "nn.attention_gradients",
    oracle=of_attention,
    over=(dtypes.float32, *dtypes.HALF),  # differences are too rough for float64
    function=attention_gradients,
    tolerance=16,
)
def attention(make):
    def small(*shape):
        return make(*shape, low=-1, high=1)

    yield call(small(2, 1), small(2, 2), small(3, 2), small(3, 1), small(2, 3), scale=0.5)
    yield call(small(2, 2, 1), small(2, 2, 1), small(2, 3, 1), small(2, 3, 1), is_causal=True)
    yield call(small(2, 1), small(2, 1), small(2, 1), small(2, 1), np.tri(2, k=-1, dtype=bool))
    yield call(small(2, 1), small(2, 2), small(0, 2), small(0, 1))


bad(
    ShapeError,
    "nn.conv2d_input_gradient: grad has shape (1, 1, 3, 3), and must have (1, 1, 2, 2)",
    lambda: input_gradient(tw.ones((1, 1, 3, 3)), tw.ones((1, 1, 2, 2)), (1, 1, 3, 3)),
)
bad(
    ShapeError,
    "nn.attention_gradients: query (2, 1, 1), key (1, 1) and value (1, 1) must have the same "
    "leading axes",
    lambda: attention_gradients(*[tw.ones((2, 1, 1))] * 2, *[tw.ones((1, 1))] * 2),
)
