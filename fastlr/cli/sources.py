"""Reading what the user named."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from fastlr.cli.destinations import Inputs, find_inputs
from fastlr.cli.report import explain, tell
from fastlr.io.layout import all_frames
from fastlr.io.opening import open_picture
from fastlr.io.orientation import upright
from fastlr.io.picture import Array, Picture

_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Sources:
    """The options that say what to read."""

    inputs: Sequence[Path]
    recursive: bool = False
    select: str | None = None
    channel_axis: int | None = None
    axes: str | None = None
    stack: bool = False

    def find(self, ending: str | None = None) -> Inputs:
        found = find_inputs(self.inputs, self.recursive, ending, self.stack)
        if found.left_out:
            names = ", ".join(path.name for path in found.left_out[:_NAMES_SHOWN])
            more = len(found.left_out) - _NAMES_SHOWN
            names += f" and {more} more" if more > 0 else ""
            tell(f"Left out, as other kinds of file, unreadable, or subfolders without -r: {names}")
        if not found.images:
            raise click.ClickException(f"no images in {', '.join(map(str, self.inputs))}")
        return found

    @contextlib.contextmanager
    def open(self, path: Path) -> Iterator[Picture]:
        # These log every harmless oddity of a file; real damage raises an error.
        for library in ("imagecodecs", "tifffile"):
            logging.getLogger(library).setLevel(logging.CRITICAL)
        with open_picture(path, self.select, self.channel_axis, self.axes) as picture:
            yield picture

    def frames(self, path: Path) -> tuple[Array, int | None]:
        """A whole file as displayed, with the axes (frame, Y, X, S), and its white level."""
        with self.open(path) as picture:
            return all_frames(upright(picture)), picture.peak


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint about it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {explain(error)}") from error


def read_mask(path: Path | None) -> Array | None:
    if path is None:
        return None
    with naming(path), open_picture(path, as_stored=True) as picture:
        if picture.frame_count > 1:
            raise ValueError("a mask is one frame, which applies to all of a stack's")
        mask: Array = (all_frames(picture)[0] != 0).any(axis=-1)
        return mask
