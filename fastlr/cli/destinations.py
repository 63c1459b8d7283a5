"""Which files a command reads, and a name for each result that collides with nothing."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fastlr.io.formats.registry import WRITABLE, is_folder, is_image, is_writable, split_name
from fastlr.io.guard import name_key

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


def find_inputs(
    paths: Iterable[Path], recursive: bool, ending: str | None = None, stack: bool = False
) -> Inputs:
    """Expand folders. Hidden files, and earlier results named with `ending`, are passed over.

    With `stack`, each folder that holds images is itself one input.
    """
    inputs, seen = Inputs(), set()

    def add(path: Path, subfolder: Path) -> None:
        place = path.parent.resolve() / path.name
        if place not in seen:
            inputs.images[path] = subfolder
        seen.add(place)

    for path in paths:
        if not is_folder(path):
            add(path, Path())
            continue
        inputs.has_folders |= recursive or not stack
        for file in _walk(path, recursive):
            subfolder = file.parent.relative_to(path)
            if not is_image(file):
                inputs.left_out.append(file)
            elif not (ending and _original_stem(file, ending)):
                add(*((file.parent, subfolder.parent) if stack else (file, subfolder)))
    return inputs


def names_a_file(output: Path | None) -> bool:
    """A result is a file if it has a suffix, and otherwise a folder. x.dcm may be a series."""
    if output is None or not output.suffix:
        return False
    return not is_folder(output) or (output.suffix.lower() == ".dcm" and any(output.iterdir()))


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
    """Name the results."""
    if output and names_a_file(output):
        if not is_writable(output):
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
            (output / folder if output else _beside(source)) / f"{_stems(source)[0]}{ending}",
            suffix,
        )
        for source, folder in inputs.images.items()
    ]
    stems, renamed = Counter(name_key(job.stem) for job in jobs), set(_clashing(jobs, suffix_for))
    for position, job in enumerate(jobs):
        longer = job.stem.with_name(_stems(job.source)[1] + ending)  # a.jpg becomes a_jpg
        if position in renamed:
            jobs[position] = replace(job, stem=longer)
        elif stems[name_key(job.stem)] > 1:
            jobs[position] = replace(job, companion_stem=longer)
    if clashing := _clashing(jobs, suffix_for):
        names = ", ".join(str(jobs[position].source) for position in clashing[:4])
        raise ValueError(f"results would share a name ({names}): write them to separate folders")
    return jobs


def _walk(folder: Path, recursive: bool) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        is_open = os.access(path, os.R_OK | os.X_OK)
        if recursive and is_open and is_folder(path) and not path.is_symlink():
            yield from _walk(path, recursive)
        else:
            yield path


def _beside(source: Path) -> Path:
    return Path(os.path.normpath(source / "..")) if source.name in ("", "..") else source.parent


def _stems(path: Path) -> tuple[str, str]:
    """The stem of a result's name, and a longer one that tells formats apart."""
    stem, suffix = split_name(Path(os.path.abspath(path)))
    return stem, stem + suffix.replace(".", "_")


def _original_stem(path: Path, ending: str) -> str | None:
    match = re.fullmatch(rf"(.+){ending}(_({'|'.join(COMPANIONS)}))?", _stems(path)[0])
    return match and match[1]


def _clashing(jobs: Sequence[Job], suffix_for: Callable[[Path], str]) -> list[int]:
    stems = Counter(name_key(job.stem) for job in jobs)
    outputs = {
        position: name_key(job.output(job.suffix or suffix_for(job.source)))
        for position, job in enumerate(jobs)
        if stems[name_key(job.stem)] > 1
    }
    counts = Counter(outputs.values())
    return [position for position, output in outputs.items() if counts[output] > 1]
