"""CUDA C through NVRTC: for fusion groups, and for the loop nests of a function."""

from tensorwire_server.compiler.codegen.cuda.groups import DTYPES, prepared, runner, supports
from tensorwire_server.compiler.codegen.cuda.launches import Launches, target

__all__ = ["DTYPES", "Launches", "prepared", "runner", "supports", "target"]
