"""JAX and Numba, the rivals of `tw.jit`. Both are optional, and both compute in this process.

Each has a module with the benchmarks' programs in its own dialect, and with `upload` and `wait`.
"""

import importlib
import importlib.util
import sys
from pathlib import Path

JAX, NUMBA = "jax.jit", "Numba"
_PACKAGES = {JAX: "jax", NUMBA: "numba"}

# `make bench` installs them here. It comes last, so that a JAX that was installed for a GPU wins.
sys.path.append(str(Path(__file__).resolve().parents[2] / ".tools" / "compilers"))


def installed():
    return [name for name, package in _PACKAGES.items() if importlib.util.find_spec(package)]


def load(name, gpu=False):
    """A rival's module. JAX picks its devices once a process, so the first `gpu` holds."""
    module = importlib.import_module(f"compilers.with_{_PACKAGES[name]}")
    if name == JAX and not gpu:
        module.jax.config.update("jax_platforms", "cpu")
    return module
