"""Which files a command reads, and a name for each result that collides with nothing."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fastlr.io.formats.registry import (
    DICOM,
    WRITABLE,
    ZARR,
    format_named,
    format_of_content,
    split_name,
)

COMPANIONS = ("removed", "impulses", "preview")


@dataclass(frozen=True)
class Job:
    """An input, and its result's path without the suffix, which may depend on the content."""

    source: Path
    stem: Path
    suffix: str | None = None
    companion_stem: Path | None = None  # where another result has the same stem

    def output(self, default_suffix: str) -> Path:
        return Path(f"{self.stem}{self.suffix or default_suffix}")

    def companion(self, kind: str, suffix: str) -> Path:
        return Path(f"{self.companion_stem or self.stem}_{kind}{suffix}")


@dataclass
class Inputs:
    """The images among some paths, each with the subfolder that it was found in."""

    images: dict[Path, Path] = field(default_factory=dict)
    left_out: list[Path] = field(default_factory=list)
    has_folders: bool = False


def find_inputs(paths: Iterable[Path], recursive: bool, ending: str | None = None) -> Inputs:
    """Expand folders. Hidden files, and earlier results named with `ending`, are passed over."""
    inputs, seen = Inputs(), set()
    for path in paths:
        is_folder = _is_folder(path)
        inputs.has_folders |= is_folder
        for file in _walk(path, recursive) if is_folder else [path]:
            if is_folder and not _is_image(file):
                inputs.left_out.append(file)
            elif not (is_folder and ending and _original_stem(file, ending)):
                place = file.parent.resolve() / file.name
                if place not in seen:
                    inputs.images[file] = file.parent.relative_to(path) if is_folder else Path()
                seen.add(place)
    return inputs


def without_results(inputs: Inputs, ending: str) -> Inputs:
    """Drop the inputs that are results of other inputs, as a repeated ``*.png`` brings in."""
    stems = {(path.parent, stem) for path in inputs.images for stem in _stems(path)}
    images = {
        path: folder
        for path, folder in inputs.images.items()
        if (path.parent, _original_stem(path, ending)) not in stems
    }
    return replace(inputs, images=images)


def plan(
    inputs: Inputs,
    output: Path | None,
    ending: str,
    suffix: str | None,
    suffix_for: Callable[[Path], str],
) -> list[Job]:
    """Name the results. `output` is a file if it has a suffix, and otherwise a folder."""
    if output and output.suffix and not _is_folder(output):
        if format_named(output) in (None, DICOM):
            raise ValueError(
                f"cannot write {output}: end it with {WRITABLE}, or with / for a folder"
            )
        if len(inputs.images) > 1 or inputs.has_folders:
            raise ValueError(f"several results cannot all be {output}: pass a folder to -o")
        if suffix:
            raise ValueError(f"the name {output} already gives the format: leave --format out")
        stem, own_suffix = split_name(output)
        return [Job(source, output.with_name(stem), own_suffix) for source in inputs.images]
    jobs = [
        Job(
            source,
            (output / folder if output else source.parent) / f"{_stems(source)[0]}{ending}",
            suffix,
        )
        for source, folder in inputs.images.items()
    ]
    stems, renamed = Counter(_key(job.stem) for job in jobs), set(_clashing(jobs, suffix_for))
    for position, job in enumerate(jobs):
        longer = job.stem.with_name(_stems(job.source)[1] + ending)  # a.jpg becomes a_jpg
        if position in renamed:
            jobs[position] = replace(job, stem=longer)
        elif stems[_key(job.stem)] > 1:
            jobs[position] = replace(job, companion_stem=longer)
    if clashing := _clashing(jobs, suffix_for):
        names = ", ".join(str(jobs[position].source) for position in clashing[:4])
        raise ValueError(f"results would share a name ({names}): write them to separate folders")
    return jobs


class Guard:
    """Refuses any output that would replace an input, or another output of the same run."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        existing = [path for path in inputs if path.exists()]
        self._inputs = {_identity(path) for path in existing}
        folders = {folder for path in existing for folder in path.resolve().parents}
        self._holding_inputs = {_identity(folder) for folder in folders}
        self._claimed: set[str] = set()

    def claim(self, path: Path) -> Path:
        places = {_identity(place) for place in [path, *path.resolve().parents] if place.exists()}
        if places & self._inputs or (path.exists() and _identity(path) in self._holding_inputs):
            raise ValueError(f"{path} would replace an input, which is never done: pass another -o")
        if _key(path) in self._claimed:
            raise ValueError(f"{path} is already the result of another input: pass another -o")
        self._claimed.add(_key(path))
        return path


def _is_folder(path: Path) -> bool:
    return path.is_dir() and format_of_content(path) is not ZARR


def _walk(folder: Path, recursive: bool) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if recursive and _is_folder(path) and not path.is_symlink():
            yield from _walk(path, recursive)
        else:
            yield path


def _is_image(path: Path) -> bool:
    if path.is_dir():
        return not _is_folder(path)
    if format_named(path):
        return True
    # Scanners name DICOM files without a suffix.
    is_readable = path.is_file() and os.access(path, os.R_OK) and path.name != "DICOMDIR"
    return is_readable and format_of_content(path) is DICOM


def _stems(path: Path) -> tuple[str, str]:
    """The stem of a result's name, and a longer one that tells formats apart."""
    stem, suffix = split_name(Path(os.path.abspath(path)))
    return stem, stem + suffix.replace(".", "_")


def _original_stem(path: Path, ending: str) -> str | None:
    match = re.fullmatch(rf"(.+){ending}(_({'|'.join(COMPANIONS)}))?", _stems(path)[0])
    return match and match[1]


def _clashing(jobs: Sequence[Job], suffix_for: Callable[[Path], str]) -> list[int]:
    stems = Counter(_key(job.stem) for job in jobs)
    outputs = {
        position: _key(job.output(job.suffix or suffix_for(job.source)))
        for position, job in enumerate(jobs)
        if stems[_key(job.stem)] > 1
    }
    counts = Counter(outputs.values())
    return [position for position, output in outputs.items() if counts[output] > 1]


def _key(path: Path) -> str:
    """Names that differ only in case are one file on macOS and Windows."""
    return os.path.abspath(path).casefold()


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
