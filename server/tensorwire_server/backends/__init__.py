"""Back ends: the devices that hold memory and run kernels, behind one interface."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from tensorwire_api.errors import InvalidValueError
from tensorwire_server.backends.base import Device, Namespace, Pool
from tensorwire_server.backends.cpu import CpuDevice, host_capacity

log = logging.getLogger(__name__)

_INSTALL_CUPY = (
    "install the cuda12 or cuda13 extra, as in: pip install '.[cuda12]' in a tensorwire checkout"
)


class NoGpuError(Exception):
    """No GPU can be used. The message says why."""


def _count_gpus() -> int:
    try:
        from tensorwire_server.backends import cuda
    except ImportError as error:
        missing = error.name == "cupy"
        cause = f"CuPy is not installed; {_INSTALL_CUPY}" if missing else f"CuPy fails: {error}"
        raise NoGpuError(cause) from None
    except OSError as error:
        raise NoGpuError(
            f"CuPy cannot make its cache folder; set CUPY_CACHE_DIR: {error}"
        ) from None
    if unusable := cuda.why_unusable():
        raise NoGpuError(unusable)
    return cuda.count()


def _default_names() -> list[str]:
    try:
        return [*(f"cuda:{number}" for number in range(_count_gpus())), "cpu:0"]
    except NoGpuError as cause:
        log.warning("found no GPU, so this server computes on the CPU: %s", cause)
        return ["cpu:0"]


def _open_gpu(number: int) -> Device:
    try:
        count = _count_gpus()
    except NoGpuError as cause:
        raise InvalidValueError(f"cannot use cuda:{number}: {cause}") from None
    if number >= count:
        raise InvalidValueError(f"cannot use cuda:{number}: the last GPU is cuda:{count - 1}")
    from tensorwire_server.backends.cuda import CudaDevice

    return CudaDevice(number)


def special_functions(xp: Namespace) -> Namespace:
    """`scipy.special`, or its counterpart for CuPy's arrays. Both are slow to import."""
    if xp is CpuDevice.xp:
        import scipy.special

        return scipy.special
    from tensorwire_server.backends import cuda

    return cuda.special_functions()


def open_devices(names: Sequence[str], limit: int | None) -> list[Device]:
    """Open the named devices; with no names, every GPU and then `cpu:0`."""
    host = Pool(host_capacity())
    devices: list[Device] = []
    for place, name in enumerate(dict.fromkeys(names or _default_names())):
        kind, number = name.split(":")
        device = CpuDevice(int(number), host) if kind == "cpu" else _open_gpu(int(number))
        device.bit = 1 << place
        device.limit = min(device.limit, limit or device.limit)
        devices.append(device)
    return devices
