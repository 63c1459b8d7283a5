"""What belongs to the whole process: errors, exit status, signals and a quick start."""

import contextlib
import gc
import os
import signal
import sys
import threading
import time
from typing import Any, NoReturn

import click

from fastlr.cli.report import explain

_GRACE = 0.5  # seconds for an interrupted command to unwind by itself
_ALLOCATIONS_PER_COLLECTION = 200_000


class Commands(click.Group):
    """Turns errors into a line and status 1, and Ctrl-C into status 130."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (BrokenPipeError, click.exceptions.Exit, click.Abort):
            raise
        except (ValueError, TypeError, OSError, MemoryError, RuntimeError) as error:
            raise click.ClickException(explain(error)) from error
        except KeyboardInterrupt:
            context.exit(128 + signal.SIGINT)


def run_as_process(commands: click.Group) -> NoReturn:
    # Importing Numba makes many objects and no garbage.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    received = _watch_signals()
    try:
        commands(prog_name="fastlr")
    finally:
        if received:
            _leave(received[0])
        gc.freeze()  # spares the last collection
    raise AssertionError("click always exits")


def _watch_signals() -> list[int]:
    """Make Ctrl-C and `kill` unwind the command, and end it anyway if it is in a long C call."""
    import socket

    received: list[int] = []
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def interrupt(number: int, frame: Any) -> None:
        if not received:  # a second Ctrl-C must not stop the tidying up
            received.append(number)
            raise KeyboardInterrupt

    def watch() -> None:
        with reader, writer:
            while (number := reader.recv(1)[0]) not in numbers:
                pass
            time.sleep(_GRACE)
            _leave(number)

    numbers = [
        getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
    ]
    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)
    signal.set_wakeup_fd(writer.fileno())
    threading.Thread(target=watch, daemon=True).start()
    return received


def _leave(number: int) -> NoReturn:
    discard_drafts = getattr(sys.modules.get("fastlr.io.atomic"), "discard_drafts", None)
    if discard_drafts:
        discard_drafts()
    with contextlib.suppress(OSError):
        os.write(2, b"\nInterrupted. Finished files are complete, and nothing partial is left.\n")
    os._exit(128 + number)
