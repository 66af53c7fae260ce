"""How many threads are worth running. This imports nothing heavy, so it can come before NumPy."""

from __future__ import annotations

import contextlib
import math
import os
from pathlib import Path

# Each gives the microseconds that the container may run in a period, and then that period's.
_CGROUP_QUOTAS = (
    ["/sys/fs/cgroup/cpu.max"],
    ["/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"],
)


def _visible() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count() -> int:
    """The cores that this process may run on, or fewer if its container's quota pays for fewer."""
    cores = _visible()
    for files in _CGROUP_QUOTAS:
        with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = map(int, " ".join(Path(each).read_text() for each in files).split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def limit_blas() -> None:
    """Keep BLAS to that count, unless told otherwise. It reads this as NumPy is imported."""
    if (cores := count()) < _visible():
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))  # OpenBLAS's and MKL's last resort
