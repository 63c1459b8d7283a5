"""How kernels are compiled and cached."""

import contextlib
import functools
import hashlib
import re
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

if numba.config.DISABLE_JIT:
    raise RuntimeError("fastlr's kernels run only when compiled: unset NUMBA_DISABLE_JIT")

from fastlr.kernels.simd.linking import WorkerCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Named flags: full fastmath would also drop NaN and infinity checks.
FASTMATH = ("contract", "nsz")
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": set(FASTMATH)}
_WORKER_OPTIONS = {
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": WorkerCompiler,
}
_KERNELS = Path(__file__).parents[1]
_KERNEL_IMPORT = re.compile(rb"^from fastlr\.kernels\.([\w.]+) import", re.MULTILINE)


def worker(function: Function) -> Function:
    """Compile serial code that only other kernels call.

    A worker cannot allocate, and in return its arrays carry no reference counts.
    """
    return cast(Function, numba.njit(**_OPTIONS, **_WORKER_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a small worker that is merged into its callers."""
    return cast(Function, numba.njit(**_OPTIONS, **_WORKER_OPTIONS, forceinline=True)(function))


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls, and keep it on disk if any folder is writable."""
    # Numba notices edits to the function's own file only, so the name covers the rest.
    function.__qualname__ += "_" + _fingerprint(function)
    options = {**_OPTIONS, "no_cfunc_wrapper": True, **options}
    compiled = numba.njit(**options)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        compiled._cache = _OptionalCache(function)  # as `cache=True` does
    return cast(Function, compiled)


class _OptionalCache(FunctionCache):
    """A full disk or quota costs a compilation next time, and not the result this time."""

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


def bind(template: Function, **callees: Any) -> Function:
    """Copy `template` with some of the workers that it calls replaced.

    Unlike a closure, the copy can be cached on disk.
    """
    bound: Any = types.FunctionType(template.__code__, template.__globals__ | callees)
    functions = [callee.py_func for callee in callees.values()]
    bound.__qualname__ = "_".join([template.__name__, *(f.__qualname__ for f in functions)])
    bound.sources = _sources(template).union(*map(_sources, functions))
    return cast(Function, bound)


def _sources(function: Callable[..., Any]) -> frozenset[Path]:
    return getattr(function, "sources", None) or _with_imports(Path(function.__code__.co_filename))


@functools.cache
def _with_imports(path: Path) -> frozenset[Path]:
    names = _KERNEL_IMPORT.findall(path.read_bytes())
    imported = (_KERNELS / f"{name.decode().replace('.', '/')}.py" for name in names)
    return frozenset([path]).union(*map(_with_imports, imported))


def _fingerprint(function: Callable[..., Any]) -> str:
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    for path in sorted(_sources(function)):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:10]
