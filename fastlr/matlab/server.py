"""The one Python process that answers a MATLAB or Octave process, and ends with it.

The two share a folder that only their user can enter. A call is a numbered folder inside it:

1. MATLAB writes ``request.mat`` and its large arrays, and then creates ``wanted``.
2. Python reads and deletes the request, and prints to ``output`` while it works.
3. Python writes ``reply.mat`` and its large arrays, and then creates ``done``.
4. MATLAB removes the folder. If it does so early, as on Ctrl-C, the work is interrupted.

Files need neither Java nor a compiled extension, so MATLAB runs the same code as Octave.
"""

import _thread
import contextlib
import gc
import os
import shutil
import signal
import threading
import time
import traceback
from pathlib import Path
from types import FrameType
from typing import NoReturn

import psutil

from fastlr.matlab.bridge import answer

_SHORTEST_WAIT, _LONGEST_WAIT, _WATCH = 0.001, 0.02, 0.1  # seconds between looks
_WAIT_SHARE = 0.01  # of the time since the last call
_TIDY_AFTER = 1.0  # idle seconds
# An exception in the middle of an import or a compilation could spoil all later calls.
_UNINTERRUPTIBLE = "importlib", "_frozen_importlib", "numba", "llvmlite"


class Server:
    def __init__(self, folder: Path, parent: int) -> None:
        self._folder, self._parent = folder, psutil.Process(parent)
        self._call: Path | None = None

    def run(self) -> NoReturn:
        self._folder.mkdir(0o700)
        (self._folder / "pid").write_text(str(os.getpid()))
        signal.signal(signal.SIGINT, self._interrupt)
        signal.signal(signal.SIGTERM, lambda *_: self._end())
        threading.Thread(target=self._watch, daemon=True).start()
        print("ready", flush=True)
        with open(os.devnull, "wb") as nowhere:  # the pipe's reader now leaves
            for descriptor in (1, 2):
                os.dup2(nowhere.fileno(), descriptor)
        while True:
            os.chdir(self._folder.anchor)  # hold on to no folder of the user's
            self._serve(self._next_call())

    def _next_call(self) -> Path:
        since, is_tidy = time.monotonic(), False
        while True:
            with contextlib.suppress(OSError):  # MATLAB is removing a folder
                for call in sorted(self._folder.iterdir()):
                    if (call / "wanted").exists() and (call / "request.mat").exists():
                        return call
            idle = time.monotonic() - since
            if idle > _TIDY_AFTER and not is_tidy:
                gc.collect()  # an error's traceback may hold large arrays
                gc.freeze()
                is_tidy = True
            time.sleep(min(_SHORTEST_WAIT + _WAIT_SHARE * idle, _LONGEST_WAIT))

    def _serve(self, call: Path) -> None:
        try:
            try:
                self._call = call
                with (
                    open(call / "output", "w", 1, "utf-8", "backslashreplace") as output,
                    contextlib.redirect_stdout(output),
                    contextlib.redirect_stderr(output),
                ):
                    answer(call)
                (call / "done").touch()
            finally:
                self._call = None
        except (KeyboardInterrupt, OSError):
            if (call / "wanted").exists():  # no reply can be written, so say it by ending
                self._end()
        if not (call / "wanted").exists() and not (call / "done").exists():
            shutil.rmtree(call, ignore_errors=True)

    def _watch(self) -> None:
        while self._is_needed():
            if self._is_abandoned():
                _thread.interrupt_main()
            time.sleep(_WATCH)
        self._end()

    def _is_needed(self) -> bool:
        try:
            is_alive = self._parent.is_running() and self._parent.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False
        return is_alive and (self._folder / "pid").exists()

    def _is_abandoned(self) -> bool:
        call = self._call
        return call is not None and not (call / "wanted").exists()

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        modules = (each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame))
        if self._is_abandoned() and not any(name.startswith(_UNINTERRUPTIBLE) for name in modules):
            self._call = None
            raise KeyboardInterrupt

    def _end(self) -> NoReturn:
        shutil.rmtree(self._folder, ignore_errors=True)
        os._exit(0)
