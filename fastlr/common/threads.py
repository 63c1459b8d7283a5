"""Giving each region, frame or channel a thread of its own."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

_VALUES_AT_ONCE = 9_000_000  # in all threads; a method needs up to 80 bytes for each
_TOO_SMALL_TO_SPLIT = 1 << 16  # values
_LEAST_BUSY_SHARE = 0.85


def tasks_at_once(count: int, size: int, threads: int) -> int:
    """How many of `count` equal tasks of `size` values to work on at once: one, or one a thread.

    A task for each thread also shares the NumPy steps, if the last ones leave few threads idle.
    """
    is_even = count / (-(-count // threads) * threads) >= _LEAST_BUSY_SHARE
    pays = is_even if size > _TOO_SMALL_TO_SPLIT else count > 1
    return threads if pays and size * threads <= _VALUES_AT_ONCE else 1


def in_order(
    function: Callable[..., Result], arguments: Iterable[tuple[Any, ...]], threads: int
) -> Iterator[Result]:
    """`itertools.starmap` on threads, reading only a little ahead."""
    if threads == 1:
        yield from itertools.starmap(function, arguments)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for each in arguments:
            pending.append(pool.submit(function, *each))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
