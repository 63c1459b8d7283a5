"""Work on another thread, which the window looks in on."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


class Job:
    """Runs ``work(advance)``. Once it is cancelled or `is_needless`, `advance` stops it."""

    def __init__(
        self, work: Callable[[Callable[[float], None]], Any], is_needless: threading.Event
    ) -> None:
        self.share_done, self.is_cancelled, self._is_needless = 0.0, False, is_needless
        self.outcome: Future[Any] = Future()
        threading.Thread(target=self._run, args=(work,), name="fastlr").start()

    def cancel(self) -> None:
        self.is_cancelled = True

    def _run(self, work: Callable[[Callable[[float], None]], Any]) -> None:
        try:
            self.outcome.set_result(work(self._advance))
        except Exception as error:
            self.outcome.set_exception(error)

    def _advance(self, share: float) -> None:
        is_exiting = not threading.main_thread().is_alive()
        if self.is_cancelled or self._is_needless.is_set() or is_exiting:
            raise InterruptedError("cancelled")
        self.share_done += share
