"""Writing so that a file is either complete or absent."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from fastlr.io.formats.registry import ZARR, format_named, format_of_content

_workshops: set[Path] = set()


@contextlib.contextmanager
def staged(paths: Sequence[Path], overwrite: bool) -> Iterator[list[Path]]:
    """Yield a place to write each file or Zarr store; they move to `paths` if all goes well.

    The paths share a folder. The first appears last, so that it marks the set as complete.
    """
    for path in paths:
        check_free(path, overwrite)
    folder = paths[0].parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        workshop = Path(tempfile.mkdtemp(".partial", ".fastlr-", folder))
    except OSError as error:
        raise OSError(f"cannot write in {folder} ({error.strerror}): pass another -o") from error
    _workshops.add(workshop)
    try:
        drafts = [workshop / path.name for path in paths]
        yield drafts
        for draft, path in zip(drafts, paths, strict=True):
            if draft.is_file():
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
            check_free(path, overwrite)
        for path in reversed(paths):
            _move(workshop / path.name, path, workshop / f"{path.name}.replaced")
    finally:
        shutil.rmtree(workshop, ignore_errors=True)


def check_free(path: Path, overwrite: bool) -> None:
    if not os.path.lexists(path):
        return
    if not overwrite:
        raise FileExistsError(f"{path} exists: pass --overwrite to replace it")
    if path.is_dir() and not (format_named(path) is format_of_content(path) is ZARR):
        raise FileExistsError(f"{path} is a folder, and will not be replaced")


def discard_drafts() -> None:
    """Remove what unfinished writes have left, before the process ends abruptly."""
    for workshop in list(_workshops):
        shutil.rmtree(workshop, ignore_errors=True)


def _move(draft: Path, path: Path, aside: Path) -> None:
    if not (draft.is_dir() and os.path.lexists(path)):
        os.replace(draft, path)
        return
    try:  # a folder cannot be replaced in one step
        os.replace(path, aside)
        os.replace(draft, path)
    finally:
        if not os.path.lexists(path):
            os.replace(aside, path)
