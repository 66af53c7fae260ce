"""Adding the device to PyTorch. Importing this module does it, once."""

from __future__ import annotations

import contextlib
import importlib
import os

import torch
import torch._dynamo
from torch.utils import backend_registration

from tensorwire._jit import published
from tensorwire._session import sites
from tensorwire._torch import autocast, compiling, fallback, forms, module, native, publishing
from tensorwire._torch.failures import guarded
from tensorwire._torch.registry import KEY

_ANY_OP = torch.library.Library("_", "IMPL")
_FOR_GOOD = contextlib.ExitStack()


def _add_device() -> None:
    backend_registration._setup_privateuseone_for_python_backend(native.NAME, module)
    native.install()
    importlib.import_module("tensorwire._torch.lowerings")
    importlib.import_module("tensorwire._torch.patches").apply()
    forms.register_forms()
    autocast.register()
    _ANY_OP.fallback(guarded(fallback.on_the_cpu), KEY)


_add_device()
torch._dynamo.register_backend(compiling.backend, name=native.NAME)
published.ADAPTERS.append(publishing.as_function)
# An error or a profile then names the user's line, and not one of PyTorch's.
_PYTORCH = os.path.dirname(torch.__file__) + os.sep
_FOR_GOOD.enter_context(sites.skipping(lambda file: file.startswith(_PYTORCH)))
# Hugging Face's Trainer and Accelerator would choose the CPU in silence, and its models' `train`
# would refuse a device for which its hub has no kernels.
os.environ.setdefault("ACCELERATE_TORCH_DEVICE", native.NAME)
os.environ.setdefault("USE_HUB_KERNELS", "0")
