"""Compiles LLVM IR for this machine, and loads it."""

from __future__ import annotations

import itertools
from typing import Any

from llvmlite import binding

from tensorwire_api.caches import Cache
from tensorwire_server.compiler.codegen.llvm import kernel
from tensorwire_server.compiler.codegen.signatures import Signature, weight

CACHED_INSTRUCTIONS = 100_000
"""Of the kernels that are kept for reuse."""

binding.initialize_native_target()
binding.initialize_native_asmprinter()

_features = binding.get_host_cpu_features()
_machine = binding.Target.from_default_triple().create_target_machine(
    binding.get_host_cpu_name(), _features.flatten(), opt=2, reloc="pic", codemodel="small"
)
_linker = binding.create_lljit_compiler()
_names = itertools.count()
_kernels: Cache[Signature, Any] = Cache(CACHED_INSTRUCTIONS)


def load(source: str, *names: str) -> Any:
    """The addresses of these functions, by name. The code stays loaded while this is held."""
    with binding.create_context() as context, binding.parse_assembly(source, context) as module:
        module.triple, module.data_layout = _machine.triple, str(_machine.target_data)
        module.verify()
        with binding.create_new_module_pass_manager() as passes:
            passes.add_always_inliner_pass()
            passes.add_sroa_pass()
            passes.add_instruction_combine_pass()
            passes.add_simplify_cfg_pass()
            passes.run(module, _pass_builder())
        library = binding.JITLibraryBuilder().add_object_img(_machine.emit_object(module))
    for name in names:
        library.export_symbol(name)
    return library.add_current_process().link(_linker, f"library{next(_names)}")


def _pass_builder() -> Any:
    return binding.create_pass_builder(_machine, binding.create_pipeline_tuning_options(2))


def compiled(signature: Signature) -> Any:
    """The library that has a signature's `kernel`."""
    if (found := _kernels.get(signature)) is None:
        found = load(kernel.source(signature), "kernel")
        _kernels.add(signature, found, weight(signature))
    return found
