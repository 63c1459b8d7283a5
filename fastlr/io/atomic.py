"""Writing so that a file is either complete or absent."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from fastlr.common.errors import Worded
from fastlr.io.formats.registry import DICOM, ZARR, format_named, format_of_content

_workshops: set[Path] = set()


class ResultExists(Worded, FileExistsError):
    """A result would replace a file, without leave to."""


@contextlib.contextmanager
def staged(
    paths: Sequence[Path], overwrite: bool, leftovers: Collection[Path] = ()
) -> Iterator[list[Path]]:
    """Yield a place to write each file or folder; they move to `paths` if all goes well.

    The paths share a folder. The first appears last, so that it marks the set as complete.
    `leftovers` may be replaced even without `overwrite`.
    """
    may_replace = {path: overwrite or path in leftovers for path in paths}
    for path in paths:
        _check_free(path, may_replace[path])
    folder = paths[0].parent
    # Not `mkdtemp`: on Windows, what is made in its folders stays closed to other users.
    workshop = folder / f".fastlr-{secrets.token_hex(6)}.partial"
    try:
        workshop.mkdir(parents=True)
    except OSError as error:
        raise OSError(f"cannot write in {folder} ({error.strerror})") from error
    _workshops.add(workshop)
    try:
        drafts = [workshop / path.name for path in paths]
        yield drafts
        for draft, path in zip(drafts, paths, strict=True):
            if draft.is_file():
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
            _check_free(path, may_replace[path])
        for path in reversed(paths):
            (_replace if may_replace[path] else _add)(workshop / path.name, path)
    finally:
        shutil.rmtree(workshop, ignore_errors=True)
        _workshops.discard(workshop)


def discard_drafts() -> None:
    """Remove what unfinished writes have left, before the process ends abruptly."""
    for workshop in list(_workshops):
        shutil.rmtree(workshop, ignore_errors=True)


def _check_free(path: Path, overwrite: bool) -> None:
    if not os.path.lexists(path):
        return
    if not overwrite:
        raise _exists(path)
    if path.is_dir() and not _is_result_folder(path):
        raise FileExistsError(f"{path} is a folder, and will not be replaced")


def _exists(path: Path) -> ResultExists:
    return ResultExists("{path} exists: pass {overwrite:True} to replace it", path=path)


def _is_result_folder(path: Path) -> bool:
    """A Zarr store or a DICOM series, under a name that a result of that kind has."""
    if format_named(path) is ZARR:
        return format_of_content(path) is ZARR
    files = list(path.iterdir()) if format_named(path) in (DICOM, None) else []
    return bool(files) and all(f.is_file() and format_of_content(f) is DICOM for f in files)


def _add(draft: Path, path: Path) -> None:
    """Move a draft into place, in a step that fails if another process got there first."""
    try:
        if draft.is_dir():
            os.rename(draft, path)
            return
        try:
            os.link(draft, path)
        except OSError:  # FAT and some network drives have no links: reserve the name instead
            path.touch(exist_ok=False)
            os.replace(draft, path)
    except OSError as error:
        if os.path.lexists(path):
            raise _exists(path) from error
        raise


def _replace(draft: Path, path: Path) -> None:
    if not (os.path.lexists(path) and (draft.is_dir() or path.is_dir())):
        os.replace(draft, path)
        return
    aside = draft.with_name(f"{draft.name}.replaced")
    try:  # a folder cannot be replaced in one step
        os.replace(path, aside)
        os.replace(draft, path)
    finally:
        if not os.path.lexists(path):
            os.replace(aside, path)
