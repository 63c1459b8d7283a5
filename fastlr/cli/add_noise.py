"""`fastlr add-noise`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import fastlr
from fastlr.cli import options
from fastlr.cli.report import Report


@click.command(short_help="Add Gaussian and salt-and-pepper noise, for experiments.")
@options.outputs
@click.option(
    "--sigma",
    type=click.FloatRange(0),
    default=0.0,
    metavar="S",
    help="The standard deviation of the Gaussian noise, in the image's units.",
)
@click.option(
    "--impulse-density",
    type=click.FloatRange(0, 1),
    default=0.0,
    metavar="D",
    help="The share of the values, from 0 to 1, that turn black or white.",
)
@options.seed
@options.data_range
@options.inputs
@options.as_json
def add_noise(
    *,
    inputs: Sequence[Path],
    recursive: bool,
    select: str | None,
    channel_axis: int | None,
    axes: str | None,
    stack: bool,
    sigma: float,
    impulse_density: float,
    seed: int | None,
    data_range: float | None,
    as_json: bool,
    **outputs: Any,
) -> None:
    """Add Gaussian noise, then salt and pepper, and write NAME_noisy."""
    import numpy as np

    from fastlr.cli.batch import Batch, Task
    from fastlr.cli.sources import Sources
    from fastlr.io.layout import keeping_missing, map_parts
    from fastlr.io.picture import Array
    from fastlr.io.writing import write_picture

    if not (sigma or impulse_density):
        raise click.UsageError("pass --sigma, --impulse-density or both")
    rng = np.random.default_rng(seed)

    def work(task: Task) -> tuple[str, dict[str, Any]]:
        picture = task.source
        white = data_range or picture.peak

        def noisy(part: Array, channel: int) -> Array:
            values = fastlr.add_noise(
                np.asarray(part), sigma, impulse_density, rng=rng, data_range=white
            )
            return keeping_missing(part, values)

        slabs = (
            map_parts(picture, i, picture.read(i), noisy) for i in np.ndindex(picture.outer_shape)
        )
        write_picture(task.path, task.result, slabs)
        words = f"added noise of sigma {sigma:g} and {impulse_density:.1%} impulses"
        return words, {"sigma": sigma, "impulse_density": impulse_density}

    sources = Sources(inputs, recursive, select, channel_axis, axes, stack)
    Batch(sources, "_noisy", **outputs).run(work, Report(as_json))
