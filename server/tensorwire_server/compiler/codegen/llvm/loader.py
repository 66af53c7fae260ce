"""Compiles LLVM IR for this machine, and loads it."""

from __future__ import annotations

import itertools
import threading
import weakref
from typing import Any

from llvmlite import binding

from tensorwire_api.caches import Cache
from tensorwire_server.compiler.codegen.llvm import kernel
from tensorwire_server.compiler.codegen.signatures import Signature, weight
from tensorwire_server.compiler.nests.ir import UncompilableError

CACHED_INSTRUCTIONS = 100_000
"""Of the kernels that are kept for reuse."""
# A linker takes 150 KB, and keeps 8 KB of each library that it has unloaded. So it gets only a few,
# and goes with the last of them.
MOST_LINKERS, _LIBRARIES_A_LINKER = 1024, 16

binding.initialize_native_target()
binding.initialize_native_asmprinter()

_features = binding.get_host_cpu_features()
_machine = binding.Target.from_default_triple().create_target_machine(
    binding.get_host_cpu_name(), _features.flatten(), opt=2, reloc="pic", codemodel="small"
)
_passes = binding.create_new_module_pass_manager()  # just one, since llvmlite never frees them
_passes.add_always_inliner_pass()
_passes.add_sroa_pass()
_passes.add_instruction_combine_pass()
_passes.add_simplify_cfg_pass()
_linker: Any = None
_linkers: weakref.WeakSet[Any] = weakref.WeakSet()
_numbers, _placing = itertools.count(), threading.Lock()
_kernels: Cache[Signature, Library] = Cache(CACHED_INSTRUCTIONS)


class Library(dict[str, int]):
    """The addresses of some functions, by name. Their code stays loaded while this is held."""

    def __init__(self, source: str, *names: str) -> None:
        builder = binding.JITLibraryBuilder().add_object_img(_object_code(source))
        for name in names:
            builder.export_symbol(name)
        linker, library = _next_place()
        code = builder.add_current_process().link(linker, library)
        super().__init__((name, code[name]) for name in names)
        weakref.finalize(self, _unload, code, linker).atexit = False  # threads may still be in it


def _next_place() -> tuple[Any, str]:
    """A linker, and a name that is new to it."""
    global _linker
    with _placing:
        number = next(_numbers) % _LIBRARIES_A_LINKER
        if not number or _linker is None:
            _linker = None
            if len(_linkers) >= MOST_LINKERS:
                raise UncompilableError("the server holds as much native code as it may")
            _linkers.add(_linker := binding.create_lljit_compiler())
        return _linker, f"library{number}"


def _object_code(source: str) -> bytes:
    with binding.create_context() as context, binding.parse_assembly(source, context) as module:
        module.triple, module.data_layout = _machine.triple, str(_machine.target_data)
        module.verify()
        options = binding.create_pipeline_tuning_options(2)
        _passes.run(module, binding.create_pass_builder(_machine, options))
        return bytes(_machine.emit_object(module))


def _unload(code: Any, linker: Any) -> None:
    """The linker is an argument so that it outlives its code."""
    code.close()


def compiled(signature: Signature) -> Library:
    """The library that has a signature's `kernel`."""
    if (found := _kernels.get(signature)) is None:
        found = Library(kernel.source(signature), "kernel")
        _kernels.add(signature, found, weight(signature))
    return found
