"""SciPy's ways to name a window."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.checks import errors_of
from tensorwire._numpy.normalize import (
    as_integer,
)
from tensorwire._scipy.support import (
    as_real,
    on_host,
    refuse_callback,
    run,
)
from tensorwire_api.ops.scipy import signal

__all__ = ["get_window"]

_ALIASES = {
    "barthann": "brthan bth",
    "bartlett": "bart brt",
    "blackman": "black blk",
    "blackmanharris": "blackharr bkh",
    "bohman": "bman bmn",
    "boxcar": "box ones rect rectangular",
    "chebwin": "cheb",
    "cosine": "halfcosine",
    "exponential": "poisson",
    "flattop": "flat flt",
    "gaussian": "gauss gss",
    "general_gaussian": "general_gauss ggs",
    "hamming": "hamm ham",
    "hann": "han",
    "kaiser": "ksr",
    "kaiser_bessel_derived": "kbd",
    "lanczos": "sinc",
    "nuttall": "nutl nut",
    "parzen": "parz par",
    "taylor": "taylorwin",
    "triang": "triangle tri",
    "tukey": "tuk",
}
_NAMES = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}


def get_window(
    window: Any, Nx: int, fftbins: bool = True, *, xp: Any = None, device: Any = None
) -> Array:
    """A window by its name, its name and parameters, or Kaiser's beta. `fftbins` is periodic."""
    with errors_of("get_window"):
        refuse_callback("window", window)
        given = (
            window
            if isinstance(window, tuple)
            else (window,)
            if isinstance(window, str)
            else ("kaiser", window)
        )
        name, parameters = (*given, None)[0], list[Any](given[1:])
        stem, _, ending = (name := str(name).replace(" ", "_")).rpartition("_")
        if ending in ("periodic", "symmetric"):
            name, fftbins = stem, ending == "periodic"
        name = _NAMES.get(name, name)
        if name == "general_cosine" and parameters:
            parameters = on_host(parameters[0]).ravel().tolist()
        if name == "exponential" and parameters[:1] == [None]:  # its centre
            fftbins, parameters[0] = (
                True,
                (Nx - (not fftbins)) / 2,
            )  # only the periodic one takes it
        numbers = [as_real(each, "a parameter of the window") for each in parameters]
        return run(
            signal.get_window, name, as_integer(Nx), numbers, periodic=bool(fftbins), device=device
        )
