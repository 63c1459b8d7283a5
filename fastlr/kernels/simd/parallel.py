"""The one `parallel=True` driver, which shares any worker's tasks among threads."""

import multiprocessing
import numbers
import os
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastlr.common.errors import ParameterError
from fastlr.kernels.simd.jit import bind, inline, kernel

_BAND_ROWS = 32
_FAILED = 1  # the place of a flag in the counter, after the next task's number
_INTEGER = ir.IntType(64)
_TASK_FUNCTION = ir.FunctionType(_INTEGER, [_INTEGER] * 3)  # (task, thread, job) -> failed


class Parallel:
    """Runs ``work(task, thread, job)``, a `worker`, for each task in ``range(count)``.

    `job` is any tuple of arrays, numbers and tuples. `thread` is below `threads` and picks
    scratch memory. Threads take the next free task, so a result must depend on `task` alone.
    """

    def __init__(self, work: Callable[[int, int, Any], None]) -> None:
        self._run = kernel(bind(_run, _work=work))

    def __call__(self, count: int, job: tuple[Any, ...], threads: int) -> None:
        pool_size = numba.get_num_threads()  # also loads the threading layer that `_run` links to
        threads = min(threads, count, numba.config.NUMBA_NUM_THREADS)
        counter = np.zeros(2, np.int64)
        # Numba's workqueue layer aborts on a second caller, who therefore works alone.
        if threads <= 1 or not _pool.acquire(blocking=False):
            self._run(job, count, 1, counter)
            return
        try:
            numba.set_num_threads(threads)
            self._run(job, count, threads, counter)
        finally:
            numba.set_num_threads(pool_size)
            _pool.release()


def thread_count(workers: int | None) -> int:
    """Check a user's `workers`; None means all the threads that the process may use."""
    available = int(numba.config.NUMBA_NUM_THREADS)
    if workers is None:
        return available
    if isinstance(workers, bool) or not isinstance(workers, numbers.Integral) or workers < 1:
        raise ParameterError.about(
            "workers", f"must be a positive integer or None (all), got {workers!r}"
        )
    return min(int(workers), available)


def band_count(height: int) -> int:
    """The tasks of a pass over a plane, each of which takes a band of rows."""
    return -(-height // _BAND_ROWS)


@inline
def band_rows(band: int, height: int) -> tuple[int, int]:
    """The first row of a band, and the row after its last."""
    return band * _BAND_ROWS, min((band + 1) * _BAND_ROWS, height)


def _work(task: int, thread: int | np.int64, job: Any) -> None:
    raise NotImplementedError("replaced by `bind`")


def _run(job: Any, count: int, threads: int, counter: NDArray[np.int64]) -> None:
    if threads == 1:
        for task in range(count):
            _work(task, np.int64(0), job)  # a literal 0 would compile the worker twice
    else:
        function, address = _addresses(_work, job)
        _drive(function, address, count, threads, counter)
        if counter[_FAILED]:
            raise RuntimeError("a kernel raised an error; call it with workers=1 to see which")


def _share(function: int, job: int, count: int, threads: int, counter: NDArray[np.int64]) -> None:
    for thread in prange(threads):
        task = _take_next(counter)
        while task < count:
            if _call(function, task, np.int64(thread), job):
                counter[_FAILED] = 1
            task = _take_next(counter)


# The driver sees a worker and its job as addresses, so it is compiled once for all kernels.
_drive = kernel(_share, parallel=True)


@intrinsic
def _addresses(typing_context: Any, work: Any, job: Any) -> Any:
    """Addresses of a `_TASK_FUNCTION` that calls `work`, and of `job` on the caller's stack."""
    signature = typing_context.resolve_function_type(work, (types.int64, types.int64, job), {})
    compiled = work.dispatcher.overloads[signature.args]

    def generate(context: Any, builder: Any, own: Any, arguments: Any) -> Any:
        context.add_linking_libs([compiled.library])
        function = ir.Function(builder.module, _TASK_FUNCTION, "run_task")
        function.linkage = "internal"
        body = ir.IRBuilder(function.append_basic_block())
        task, thread, address = function.args
        job_value = body.load(body.inttoptr(address, arguments[1].type.as_pointer()))
        status, _ = context.call_internal_no_propagate(
            body, compiled.fndesc, signature, [task, thread, job_value]
        )
        body.ret(body.zext(status.is_error, _INTEGER))
        pointers = function, cgutils.alloca_once_value(builder, arguments[1])
        addresses = [builder.ptrtoint(pointer, _INTEGER) for pointer in pointers]
        return context.make_tuple(builder, own.return_type, addresses)

    return types.UniTuple(types.int64, 2)(work, job), generate


@intrinsic
def _call(typing_context: Any, function: Any, task: Any, thread: Any, job: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], _TASK_FUNCTION.as_pointer())
        return builder.call(pointer, arguments[1:])

    return types.int64(*[types.int64] * 4), generate


@intrinsic
def _take_next(typing_context: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", data, _INTEGER(1), "monotonic")

    return types.int64(counter), generate


def _retire_inherited_pool() -> None:
    """Hold the lock for good if threads came through a fork: GNU OpenMP would kill the child."""
    try:
        numba.threading_layer()
    except ValueError:  # no threads were started
        return
    _pool.acquire(blocking=False)


_pool = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_retire_inherited_pool)
if multiprocessing.parent_process() and multiprocessing.get_start_method(True) == "fork":
    _retire_inherited_pool()
