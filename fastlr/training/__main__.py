"""Retrain the shipped models: ``python -m fastlr.training FOLDER``."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click

from fastlr.kernels.simd.parallel import thread_count
from fastlr.training.shipped import retrain

_MODELS = "best", "balanced-stacks", "balanced", "fast", "fast-stacks", "paper"  # slowest first


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--preset", "presets", type=click.Choice(_MODELS), multiple=True, help="[default: all]"
)
@click.option(
    "--effort",
    type=click.FloatRange(0, 100, min_open=True),
    default=1.0,
    help="Scales the number of steps.",
)
def main(folder: Path, presets: tuple[str, ...], effort: float) -> None:
    """Train the shipped models and write them to FOLDER; the package reads fastlr/models."""
    folder.mkdir(parents=True, exist_ok=True)
    slowest_first = sorted(set(presets or _MODELS), key=_MODELS.index)
    processes = min(thread_count(None), len(slowest_first))
    train = partial(retrain, folder=folder, effort=effort, threads=thread_count(None) // processes)
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        for line in pool.map(train, slowest_first):
            click.echo(line)


if __name__ == "__main__":
    main()
