"""Back ends: the devices that hold memory and run kernels, behind one interface."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import sys
import tempfile
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from tensorwire_api.errors import InvalidValueError
from tensorwire_server.backends.base import Device, Namespace, Pool
from tensorwire_server.backends.cpu import CpuDevice, host_capacity

log = logging.getLogger(__name__)

_INSTALL_CUPY = (
    "install the cuda12 or cuda13 extra, as in: pip install '.[cuda12]' in a tensorwire checkout"
)


class NoGpuError(Exception):
    """No GPU can be used. The message says why."""


def _prepare_for_cupy() -> None:
    """Set what CuPy reads when it is imported."""
    os.environ["CUPY_CUDA_PER_THREAD_DEFAULT_STREAM"] = "0"  # all threads share a GPU's one stream
    # CuPy 14.3 can send FFTs through nvmath, whose cached plans report no size to bound them by.
    os.environ.setdefault("CUPY_ACCELERATORS", "cub")
    if "CUPY_CACHE_DIR" in os.environ or "cupy" in sys.modules or not find_spec("cupy"):
        return
    usual = Path(os.path.expanduser("~/.cupy/kernel_cache"))
    with contextlib.suppress(OSError):
        usual.mkdir(parents=True, exist_ok=True)
    if not os.access(usual, os.W_OK):
        os.environ["CUPY_CACHE_DIR"] = tempfile.mkdtemp(prefix="tensorwire-kernels-")
        log.warning("cannot write %s; set CUPY_CACHE_DIR to keep kernels between runs", usual)


def count_gpus() -> int:
    """How many GPUs can be used, which is at least one. Otherwise this raises `NoGpuError`."""
    try:
        _prepare_for_cupy()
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
        return [*(f"cuda:{number}" for number in range(count_gpus())), "cpu:0"]
    except NoGpuError as cause:
        log.warning("found no GPU, so this server computes on the CPU: %s", cause)
        return ["cpu:0"]


def _open_gpu(number: int) -> Device:
    try:
        count = count_gpus()
    except NoGpuError as cause:
        raise InvalidValueError(f"cannot use cuda:{number}: {cause}") from None
    if number >= count:
        raise InvalidValueError(f"cannot use cuda:{number}: the last GPU is cuda:{count - 1}")
    from tensorwire_server.backends.cuda import CudaDevice

    return CudaDevice(number)


@functools.cache
def scipy_module(xp: Namespace, name: str) -> Namespace:
    """One of SciPy's modules, or its counterpart for CuPy's arrays. Both are slow to import."""
    return import_module(f"scipy.{name}" if xp is CpuDevice.xp else f"cupyx.scipy.{name}")


def open_devices(names: Sequence[str], limit: int | None) -> list[Device]:
    """Open the named devices; with no names, every GPU and then `cpu:0`."""
    host = Pool(host_capacity())
    devices: list[Device] = []
    for place, name in enumerate(dict.fromkeys(names or _default_names())):
        kind, number = name.split(":")
        device = CpuDevice(int(number), host) if kind == "cpu" else _open_gpu(int(number))
        device.bit = 1 << place
        if limit:
            device.restrict(limit)
        devices.append(device)
    return devices
