"""`fastlr estimate`."""

from pathlib import Path
from typing import Any

import click

from fastlr.cli import options
from fastlr.cli.report import Report, describe_noise, notes_from
from fastlr.common.compiling import announcing_compilation


@click.command(short_help="Say what noise images have.")
@options.inputs
@options.noise_hints
@options.as_json
def estimate(
    *,
    impulses: bool | str,
    mask: Path | None,
    joint_axis: int | str | None,
    as_json: bool,
    **inputs: Any,
) -> None:
    """Say what noise each image has, in its own units.

    \b
    To treat a series of files alike:
      fastlr estimate first.tif --json > noise.json
      fastlr denoise series/ --noise noise.json
    """
    from fastlr.cli.known_noise import KnownNoise
    from fastlr.cli.sources import Sources, read_mask
    from fastlr.kernels.simd.parallel import thread_count
    from fastlr.methods.scene import Run

    sources, report = Sources(**inputs), Report(as_json)
    known, run = (
        KnownNoise(read_mask(mask), impulses, joint_axis=joint_axis),
        Run(thread_count(None)),
    )
    paths = sources.find().images
    with announcing_compilation():
        for path in paths:
            with report.attempt(path) as caught, sources.open(path) as picture:
                words, record = describe_noise(known.resolve(picture, run)[1].noise)
                report.result(f"{path}: {words}", {"input": path, **record}, notes_from(caught))
    report.finish(len(paths))
