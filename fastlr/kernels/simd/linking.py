"""Compiling workers only as far as LLVM's intermediate form.

Numba optimises each function and makes machine code of it, then does both again inside every
caller. Python never calls a worker, so only the kernel that links it needs either.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class WorkerCompiler(Compiler):
    """Numba's own pipeline, writing to a library that is only ever linked into others."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), "worker")


class _LinkedLibrary(JITCodeLibrary):
    @property
    def codegen(self) -> Any:
        return _WithoutEnvironments(self._codegen)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _WithoutEnvironments:
    """A code generator that stores no Python environment: there is no machine code to read it."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass
