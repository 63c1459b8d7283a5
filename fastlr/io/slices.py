"""A folder of slices as one stack."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fastlr.io.picture import (
    Array,
    Index,
    Picture,
    Step,
    UnsuitableFile,
    choose_image,
    describe_shape,
    remember_last,
)

Opener = Callable[[Path, str | None], contextlib.AbstractContextManager[Picture]]

_NUMBER = re.compile(r"[0-9]+")


@dataclass(frozen=True)
class Slices:
    """Files in the order of a stack, whose leading `axes` and `shape` they fill."""

    paths: Sequence[Path]
    axes: str
    shape: tuple[int, ...]
    select: str | None = None  # within each file
    spacing: Mapping[str, Step] = field(default_factory=dict)
    details: Any = None  # for a writer that makes a folder like this one
    notes: tuple[str, ...] = ()


def numbered_slices(paths: Sequence[Path], select: str | None) -> Slices:
    """The files whose names differ only in their numbers, by the first number that varies."""
    sets = defaultdict(list)
    for path in paths:
        sets[_NUMBER.sub("#", path.stem) + path.suffix].append(path)
    names = [name for name, files in sets.items() if len(files) > 1]
    if not names:
        raise UnsuitableFile("it holds no numbered slices, such as a_1.tif and a_2.tif")
    picks_set = len(names) > 1 or select in names
    chosen = sets[choose_image(names, select if picks_set else None)]
    columns = zip(*(map(int, _NUMBER.findall(path.stem)) for path in chosen), strict=True)
    numbers = next((column for column in columns if len(set(column)) > 1), ())
    if len(set(numbers)) < len(chosen):
        raise UnsuitableFile(
            "its files count more than one thing, as {first} and {second} do: put each stack in "
            "a folder of its own",
            first=chosen[0].name,
            second=chosen[-1].name,
        )
    notes = []
    if len(set(np.diff(sorted(numbers)))) > 1:
        notes.append("the numbers of its slices have gaps")
    if len(paths) > len(chosen):
        notes.append(f"{len(paths) - len(chosen)} image(s) with other names are not in the stack")
    ordered = [path for _, path in sorted(zip(numbers, chosen, strict=True))]
    return Slices(ordered, "Q", (len(chosen),), None if picks_set else select, notes=tuple(notes))


@contextlib.contextmanager
def stacked(slices: Slices, open_file: Opener) -> Iterator[Picture]:
    """The slices as one picture, which keeps one file open at a time."""
    with contextlib.ExitStack() as current:

        @remember_last
        def opened(path: Path) -> Picture:
            current.close()
            with _naming(path):
                return current.enter_context(open_file(path, slices.select))

        first, leading = opened(slices.paths[0]), len(slices.shape)
        if first.develop:
            raise UnsuitableFile("camera raw files are developed one by one, and make no stack")

        def read(index: Index) -> Array:
            path = slices.paths[int(np.ravel_multi_index(index[:leading], slices.shape))]
            picture = opened(path)
            with _naming(path):
                if _layout(picture) != _layout(first):
                    raise ValueError(f"it is {_layout(picture)}, and the first is {_layout(first)}")
                return picture.read(index[leading:])

        yield replace(
            first,
            shape=slices.shape + first.shape,
            axes=slices.axes + first.axes,
            read=read,
            tags=replace(first.tags, spacing={**first.tags.spacing, **slices.spacing}),
            format=first.format if slices.details else "",
            details=slices.details,
            files=tuple(slices.paths),
            notes=first.notes + slices.notes,
        )


def _layout(picture: Picture) -> str:
    return f"{describe_shape(picture.shape)} {picture.dtype} {picture.colour}"


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UnsuitableFile:
        raise
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from error
