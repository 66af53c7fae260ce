"""The C++ objects that PyTorch needs of a device: a guard, an allocator and hooks.

PyTorch's Python versions of them are not enough. Its guard runs Python inside destructors, so an
exception in a backward pass aborts the process, and it has one device, no allocator and no
generators. Each object here is one of PyTorch's own, whose table of virtual methods is replaced by
a copy that points into `glue.ll`. The slots are those of the headers of the supported versions.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import torch
from llvmlite import binding as llvm

NAME = "tensorwire"
MOST_DEVICES = 127  # an index is a signed byte
MOST_BYTES = 2**55  # the allocator keeps a size in 56 bits
_SUPPORTED = ("2.11", "2.12", "2.13", "2.14")
_VERSION = ".".join(torch.__version__.split(".")[:2])
_PRIVATE_USE = 20  # the number of the device type

_SYMBOLS = {
    "operator_new": "_Znwm",
    "delete_tensor": "aoti_torch_delete_tensor_object",
    "wrap_tensor": "_Z16THPVariable_WrapRKN2at10TensorBaseE",
    "cpu_generator": "_ZN2at6detail18createCPUGeneratorEm",
    "empty_strided": "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorE"
    "NS1_14DispatchKeySetENS1_10ScalarTypeE",
}
_GUARD = {  # c10::impl::DeviceGuardImplInterface
    0: "device_type",
    1: "exchange_device",
    2: "get_device",
    3: "exchange_device",  # setDevice
    4: "exchange_device",  # uncheckedSetDevice
    5: "get_stream",
    6: "get_stream",  # getDefaultStream
    7: "get_stream",  # getStreamFromGlobalPool
    8: "get_stream",  # getNewStream
    9: "get_stream",  # exchangeStream, whose argument begins with its device
    15: "device_count",
    19 if _VERSION == "2.11" else 20: "nothing",  # synchronizeEvent
}
_ALLOCATOR = {2: "allocate"}  # c10::Allocator
_HOOKS = {  # at::PrivateUse1HooksInterface
    2: "yes",  # isBuilt
    4: "yes",  # hasPrimaryContext
    6: "device_count",
    12: "cpu_allocator",  # getPinnedMemoryAllocator, since a network has no use for pinning
    15: "new_generator",
}
_GUARD_SLOTS, _ALLOCATOR_SLOTS, _HOOKS_SLOTS = 26, 6, 17


def _require_supported() -> None:
    if _VERSION not in _SUPPORTED:
        raise ImportError(
            f"tensorwire.torch supports PyTorch {_SUPPORTED[0]} to {_SUPPORTED[-1]}, and this is "
            f"{torch.__version__}; install tensorwire with its extra 'torch'"
        )
    if sys.platform != "linux":
        raise ImportError(f"tensorwire.torch runs on Linux, and this is {sys.platform}")
    if (taken := torch._C._get_privateuse1_backend_name()) != "privateuseone":
        raise ImportError(f"PyTorch has room for one added device, and '{taken}' has taken it")


def _forever(value: Any) -> Any:
    """Keep something past Python's exit, after which PyTorch still frees tensors."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


def _word(address: int) -> ctypes.c_size_t:
    return ctypes.c_size_t.from_address(address)


def _symbol(name: str) -> int:
    return ctypes.cast(_torch[name], ctypes.c_void_p).value or 0


def _call(name: str, *arguments: Any) -> int:
    """Call a function of PyTorch's that returns an address."""
    function = _torch[name]
    function.restype = ctypes.c_size_t
    return int(function(*arguments))


def _compile() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name, symbol in _SYMBOLS.items():
        llvm.add_symbol(name, _symbol(symbol))
    module = llvm.parse_assembly(resources.files(__package__).joinpath("glue.ll").read_text())
    engine = llvm.create_mcjit_compiler(
        module, llvm.Target.from_default_triple().create_target_machine()
    )
    engine.finalize_object()
    return _forever(engine)


def _table(of: int, slots: int, replaced: Mapping[int, str]) -> int:
    """A copy of an object's virtual table, with the two words before it that give its type."""
    kind = ctypes.c_size_t * (2 + slots)
    table = _forever(kind.from_buffer_copy(kind.from_address(_word(of).value - 16)))
    for slot, name in replaced.items():
        is_theirs = name == "cpu_allocator"
        table[2 + slot] = (
            _symbol("_ZN3c1015GetCPUAllocatorEv")
            if is_theirs
            else _engine.get_function_address(name)
        )
    return ctypes.addressof(table) + 16


def install() -> None:
    """Take over the guard and hooks that PyTorch has just registered, and add the allocator."""
    allocate_key = ctypes.PYFUNCTYPE(ctypes.c_size_t)(("PyThread_tss_alloc", ctypes.pythonapi))
    _word(_variable("current")).value = key = allocate_key()
    ctypes.pythonapi.PyThread_tss_create(ctypes.c_size_t(key))
    generator = torch.Generator("cpu")
    # Its place depends on the size of a mutex. The CPU is type 0 with index -1.
    fields = range(16, 128, 8)
    offset = next(n for n in fields if ctypes.string_at(generator._cdata + n, 2) == b"\0\xff")
    _word(_variable("generator_device")).value = offset

    guard = _word(_symbol("_ZN3c104impl26device_guard_impl_registryE") + 8 * _PRIVATE_USE).value
    _word(guard).value = _table(guard, _GUARD_SLOTS, _GUARD)
    hooks = _call("_ZN2at6detail19getPrivateUse1HooksEv")
    _word(hooks).value = _table(hooks, _HOOKS_SLOTS, _HOOKS)
    allocator = _variable("allocator")
    model = _call("_ZN3c1015GetCPUAllocatorEv")
    _word(allocator).value = _table(model, _ALLOCATOR_SLOTS, _ALLOCATOR)
    setter = "_ZN3c1012SetAllocatorENS_10DeviceTypeEPNS_9AllocatorEh"
    _call(setter, _PRIVATE_USE, ctypes.c_size_t(allocator), 0)


def _function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)(_engine.get_function_address(name))


_require_supported()
_torch = ctypes.PyDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_python.so"))
_engine = _compile()
_variable = _engine.get_global_value_address
_Counters = ctypes.c_int64 * (MOST_DEVICES + 1)

used = _Counters.from_address(_variable("used"))
"""By device, the bytes of this process's live storages."""
peak = _Counters.from_address(_variable("peak"))
count = ctypes.c_int8.from_address(_variable("count"))
"""How many devices PyTorch's C++ is told of."""
get_index = _function("get_index", ctypes.c_int64)
set_index = _function("set_index", None, ctypes.c_int64)
resize = _function("resize", None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
"""Takes the `_cdata` of a storage that our allocator has made, a size and its device's index."""
new_tensor = _function(
    "new_tensor", ctypes.py_object, ctypes.c_char_p, ctypes.c_uint64, ctypes.c_int8, ctypes.c_int64
)
"""Takes a layout that has been checked, since a C++ exception could not pass through it."""
