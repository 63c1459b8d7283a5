"""Making a new file of each input, for `denoise` and `add-noise`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from fastlr.cli.destinations import Job, names_a_file, plan, without_results
from fastlr.cli.report import Report, notes_from
from fastlr.cli.sources import Sources
from fastlr.io.atomic import staged
from fastlr.io.conversion import companion_suffix, fitted, lossless_suffix, retyped
from fastlr.io.formats.registry import DICOM, format_named, is_folder
from fastlr.io.guard import Guard
from fastlr.io.opening import is_dicom_series
from fastlr.io.picture import Picture

_STACK_ADVICE = "These are slices of a DICOM series: pass --stack to take them as one volume."


@dataclass(frozen=True)
class Task:
    """One file's work: write `result`, made from the pixels of `source`, to `path`."""

    label: str
    source: Picture
    result: Picture
    path: Path
    companions: dict[str, Path]


Work = Callable[[Task], tuple[str, dict[str, Any]]]  # returns what it did, in words and as data


@dataclass(frozen=True)
class Batch:
    """The options that say what to write."""

    sources: Sources
    ending: str
    output: Path | None
    format: str | None
    overwrite: bool
    resume: bool
    dtype: str | None = None
    companions: Sequence[str] = ()
    other_inputs: Sequence[Path] = ()

    def run(self, work: Work, report: Report) -> None:
        if self.overwrite and self.resume:
            raise click.UsageError("--overwrite and --resume contradict each other: pass one")
        is_series = not self.sources.stack and all(map(is_dicom_series, self.sources.inputs))
        # A DICOM series is one volume also if the result is to be DICOM, or a single file.
        is_volume = is_series and (self.format == "dcm" or names_a_file(self.output))
        inputs = replace(self.sources, stack=self.sources.stack or is_volume).find(self.ending)
        if self.resume:
            inputs = without_results(inputs, self.ending)
        suffix = self.format and f".{self.format}"
        jobs = plan(inputs, self.output, self.ending, suffix, self._suffix_for)
        guard = Guard(
            [*(path for path in inputs.images if not is_folder(path)), *self.other_inputs]
        )
        for number, job in enumerate(jobs, 1):
            label = job.source.name + (f" ({number}/{len(jobs)})" if len(jobs) > 1 else "")
            with report.attempt(job.source) as caught:
                line, record, notes = self._run_one(job, label, work, guard)
                record = {"input": job.source, **record}
                report.result(f"{job.source}: {line}", record, [*notes, *notes_from(caught)])
        report.finish(len(jobs), _STACK_ADVICE if is_series and not is_volume else "")

    def _run_one(
        self, job: Job, label: str, work: Work, guard: Guard
    ) -> tuple[str, dict[str, Any], Sequence[str]]:
        start = time.perf_counter()
        with self.sources.open(job.source) as picture:
            result = retyped(picture, self.dtype)
            guard.protect(picture.files)
            named = job.output(lossless_suffix(job.source, result))
            is_series = format_named(named) is DICOM and is_folder(job.source)
            output = guard.claim(job.stem if is_series and self.format else named)
            if self.resume and output.exists():
                return f"skipped, {output} exists", {"output": output, "skipped": True}, ()
            result = fitted(result, named)
            source = replace(result, dtype=picture.dtype)
            companions = {
                kind: guard.claim(job.companion(kind, companion_suffix(kind, named)))
                for kind in self.companions
            }
            paths = [output, *companions.values()]
            leftovers = paths[1:] if self.resume else []
            with staged(paths, self.overwrite, leftovers) as (draft, *drafts):
                drafted = dict(zip(companions, drafts, strict=True))
                written = draft.with_name(named.name)  # its suffix gives the format
                words, record = work(Task(label, source, result, written, drafted))
                written.rename(draft)
        seconds = time.perf_counter() - start
        line = f"{words}; wrote {', '.join(map(str, paths))} in {seconds:.2f} s"
        return line, {"output": output, **companions, "seconds": seconds, **record}, result.notes

    def _suffix_for(self, path: Path) -> str:
        try:
            with self.sources.open(path) as picture:
                return lossless_suffix(path, retyped(picture, self.dtype))
        except (ValueError, OSError):  # reported when its turn comes
            return path.suffix
