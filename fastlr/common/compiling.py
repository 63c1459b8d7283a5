"""Telling a user why the first call is slow."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

_ANNOUNCEMENT = "First run: compiling for this processor, which takes 10 to 20 seconds."


@contextlib.contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so if a kernel is compiled. Numba sends no event for what it loads from its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        has_spoken = False

        def on_start(self, event: Any) -> None:
            if not self.has_spoken:
                self.has_spoken = True
                print(_ANNOUNCEMENT, file=sys.stderr, flush=True)

        def on_end(self, event: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
