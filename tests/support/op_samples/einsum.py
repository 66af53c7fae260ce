import numpy as np

import tensorwire as tw
from support.op_samples import bad, call, samples
from tensorwire.errors import InvalidValueError, LimitError, ShapeError

CALLS = {
    "ij,jk->ik": [(2, 3), (3, 4)],
    "ba": [(2, 3)],
    "ii": [(3, 3)],
    "iji->ji": [(3, 2, 3)],
    "iiij->": [(2, 2, 2, 3)],
    "i,j": [(2,), (3,)],
    ",ij": [(), (2, 2)],
    "...ij, ...jk": [(2, 1, 2, 3), (4, 3, 2)],
    "i...j,j->...i": [(2, 3, 2), (1,)],
    "bij,bjk,bkl,b->lb": [(2, 2, 3), (2, 3, 2), (2, 2, 3), (2,)],
    "aA,Ab,cc,d->ba": [(2, 3), (3, 1), (2, 2), (2,)],
    "ij,jk": [(2, 0), (0, 3)],
    "ij,j": [(0, 2), (2,)],
}


@samples("einsum", tolerance=10)
def einsum(make):
    for subscripts, shapes in CALLS.items():
        yield call(subscripts, *(make(*shape, low=-2, high=2) for shape in shapes))
    yield call("ij,k->k", make(2, 3), np.arange(3.0))
    yield call("i,", make(3), 2.0)


def refused(kind, message, subscripts, *shapes):
    bad(kind, f"einsum: {message}", lambda: tw.einsum(subscripts, *map(tw.ones, shapes)))


refused(ShapeError, "'j' has the lengths 3 and 2", "ij,jk", (2, 3), (2, 3))
refused(ShapeError, "'i' has the lengths 1 and 3", "ii", (1, 3))
refused(ShapeError, "'ij' does not match shape (2,)", "ij", (2,))
refused(InvalidValueError, "'i..' is not letters with at most one '...'", "i..", (2,))
refused(InvalidValueError, "the subscripts are for 2 operands, but 0 were given", "i,i")
refused(InvalidValueError, "the output 'i' needs a '...' too", "i...->i", (2, 2))
refused(
    InvalidValueError,
    "the output 'ii' repeats a letter, or has one that no operand has",
    "i->ii",
    (2,),
)
refused(LimitError, "operands of einsum: 33 is over the limit of 32", "," * 32, *[()] * 33)
