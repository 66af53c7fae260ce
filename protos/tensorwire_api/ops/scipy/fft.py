"""Discrete cosine and sine transforms, with no normalisation."""

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops.fft import fft
from tensorwire_api.schema.checks import require_at_least, require_dtype, resolve_axis
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.spec import Tensor


def period(name: str, kind: int, length: int) -> int:
    """The length of the Fourier transform that a real one stands for, which normalises it."""
    return 2 * (length + (kind == 1) * (-1 if name == "dct" else 1))


def _real_transform(name: str, wave: str) -> Op:
    def declaration(x: Tensor, /, type: int = 2, axis: int = -1) -> Tensor:
        require_dtype((dtypes.float32, dtypes.float64), x=x)
        if type not in (1, 2, 3, 4):
            raise InvalidValueError("type is {value}, and must be from 1 to 4", value=type)
        length = x.shape[resolve_axis(axis, x)]
        require_at_least(2 if (name, type) == ("dct", 1) else 1, **{"the length": length})
        as_fourier = fft(x, period(name, type, length), axis)
        return Tensor(x.shape, x.dtype).costs(work=as_fourier.work // 4, scratch=as_fourier.scratch)

    declaration.__doc__ = f"The discrete {wave} transform of a `type` from 1 to 4, unnormalised."
    return Op(declaration, f"fft.{name}", function=False)


dct, dst = _real_transform("dct", "cosine"), _real_transform("dst", "sine")
