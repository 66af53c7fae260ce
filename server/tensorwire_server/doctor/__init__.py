"""`tensorwire-server doctor`: whether this machine's devices give NumPy's answers."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from tensorwire_server import backends
from tensorwire_server.backends.base import Device
from tensorwire_server.doctor import groups, nests, samples

#: Checks something on a device, and raises if it is wrong.
Check = Callable[[Device], None]


def examine(names: Sequence[str], say: Callable[[str], None]) -> bool:
    """Report on these devices, by default every GPU and `cpu:0`. True if all is well."""
    say(f"NumPy: {np.__version__}")
    healthy = True
    if not names or any(name.startswith("cuda") for name in names):
        gpus = _report_cuda(say)
        healthy = gpus > 0
        names = names if names and gpus else [*(f"cuda:{n}" for n in range(gpus)), "cpu:0"]
    devices = backends.open_devices(names, None)
    for device in devices:
        say(f"{device}: {device.facts()['model']}, {device.limit / 2**30:.3g} GiB")
        if graphs := getattr(device, "graphs", None):
            state = f"off, since {graphs.why_off}" if graphs.why_off else "on"
            say(f"{device}: replay as CUDA graphs is {state}")
    return _report_checks(devices, say) and healthy


def _report_cuda(say: Callable[[str], None]) -> int:
    try:
        count, cause = backends.count_gpus(), None
    except backends.NoGpuError as error:
        count, cause = 0, error
    try:
        from tensorwire_server.backends import cuda
    except (ImportError, OSError):
        pass  # which is the cause
    else:
        for part, version in cuda.versions().items():
            say(f"{part}: {version}")
    if cause:
        say(f"No usable GPU: {cause}. To check the CPU alone, pass --device cpu:0.")
    return count


def _report_checks(devices: Sequence[Device], say: Callable[[str], None]) -> bool:
    rows: dict[str, list[Check]] = {}
    for sample in samples.load():
        rows.setdefault(sample.op, []).append(sample.check)
    for name, group in groups.GROUPS.items():
        rows[f"fused {name}"] = [partial(groups.check, group, each) for each in groups.DTYPES]
    rows["jit loop nests"] = [partial(nests.check, size) for size in nests.SIZES]

    def line(name: str, count: object, cells: Sequence[object]) -> None:
        say(f"{name:34}{count!s:>7}  {''.join(f'{cell!s:10}' for cell in cells)}".rstrip())

    def examine_row(checks: list[Check]) -> list[str | None]:
        return [_first_fault(checks, device) for device in devices]

    say("")
    line("op", "samples", devices)
    faults = []
    # On threads, since most of a first run goes to compiling kernels.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, found in zip(rows, pool.map(examine_row, rows.values()), strict=True):
            line(name, len(rows[name]), ["DIFFERS" if fault else "ok" for fault in found])
            faults += [f"{name} on {d}: {f}" for d, f in zip(devices, found, strict=True) if f]
    say("\n".join(["", *faults, f"{len(rows) * len(devices)} checks, {len(faults)} failed"]))
    return not faults


def _first_fault(checks: list[Check], device: Device) -> str | None:
    try:
        for check in checks:
            check(device)
    except Exception as error:  # noqa: BLE001 (whatever it is, it goes into the report)
        return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"
    return None
