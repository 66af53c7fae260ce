"""Importing this makes "tensorwire" a PyTorch device, and a back end of `torch.compile`.

PyTorch keeps its modules and autograd in this process, and the tensors live on the server of the
default session. `torch.tensorwire` has the calls that `torch.cuda` has for seeds and memory.
"""

try:
    from tensorwire._torch import install as _install  # noqa: F401
except ModuleNotFoundError as _error:
    if _error.name not in ("torch", "llvmlite"):
        raise
    _message = f"tensorwire.torch needs {_error.name}; install tensorwire with its extra 'torch'"
    raise ModuleNotFoundError(_message, name=_error.name) from None

from tensorwire._torch.fallback import FallbackWarning
from tensorwire._torch.sharing import to_array, to_tensor

__all__ = ["FallbackWarning", "to_array", "to_tensor"]
