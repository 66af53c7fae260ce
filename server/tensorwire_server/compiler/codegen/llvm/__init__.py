"""Native code for the CPU, through LLVM. Importing this loads LLVM, so it is done at first use."""

from tensorwire_server.compiler.codegen.llvm.table import Table, target

__all__ = ["Table", "target"]
