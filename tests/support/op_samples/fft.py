"""The oracle is SciPy's transform, so that it shares nothing with the server's."""

import numpy as np
import scipy.fft

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from tensorwire.errors import DTypeError, InvalidValueError, ShapeError
from tensorwire_api import dtypes


def along_one(make):
    yield call(make(8))
    yield call(make(0, 3))
    yield call(make(2, 13), norm="ortho")
    yield call(make(5, 2), n=3, axis=0, norm="forward")
    yield call(make(2, 3), 7, -1, None)


def along_several(make):
    yield call(make(2, 3, 4))
    yield call(make(0, 3, 2), axes=(1, 2))
    yield call(make(3, 2, 5), s=(2, 6), axes=(2, 0), norm="ortho")
    yield call(make(3, 4), s=[-1, 3], axes=[0, -1], norm="forward")
    yield call(make(2, 3, 4), s=(2, 5))


for name in "fft", "ifft", "rfft", "irfft", "hfft", "ihfft":
    samples(f"fft.{name}", oracle=getattr(scipy.fft, name), tolerance=10)(along_one)
for name in "fft2", "ifft2", "rfft2", "irfft2", "fftn", "ifftn", "rfftn", "irfftn":
    samples(f"fft.{name}", oracle=getattr(scipy.fft, name), tolerance=10)(along_several)


def in_dtype(frequencies):
    return lambda n, d=1.0, dtype=None: frequencies(n, d).astype(dtype)


@samples("fft.fftfreq", oracle=in_dtype(np.fft.fftfreq), over=dtypes.FLOAT)
@samples("fft.rfftfreq", oracle=in_dtype(np.fft.rfftfreq), over=dtypes.FLOAT)
def frequencies(make):
    yield call(1)
    yield call(8, 0.1)
    yield call(7, d=2, dtype=make.dtype)


@samples("fft.fftshift", oracle=lambda x, axes=None: np.fft.fftshift(x, axes) if x.ndim else x)
@samples("fft.ifftshift", oracle=lambda x, axes=None: np.fft.ifftshift(x, axes) if x.ndim else x)
def shift(make):
    for shape in SHAPES:
        yield call(make(*shape))
    yield call(make(3, 5), axes=-1)
    yield call(make(3, 2, 5), (0, 2))


bad(InvalidValueError, "fft.fft: n is 0, and must be at least 1", lambda: tw.fft.fft([1, 2], 0))
bad(ShapeError, "fft.irfft: cannot transform 0 points along axis 0", lambda: tw.fft.irfft([1]))
bad(
    InvalidValueError,
    "fft.fftn: s is (2, 2), but axes is (0,)",
    lambda: tw.fft.fftn(tw.ones((2, 2)), s=(2, 2), axes=(0,)),
)
bad(InvalidValueError, "fft.fftfreq: the spacing d is 0.0", lambda: tw.fft.fftfreq(4, 0))
bad(
    DTypeError,
    "fft.fftfreq: dtype is int8, and must be a real floating-point one",
    lambda: tw.fft.fftfreq(4, dtype="int8"),
)
