"""Retrain the shipped models: ``python -m fastlr.training FOLDER``."""

from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import click

from fastlr.kernels.simd.parallel import thread_count
from fastlr.training.shipped import retrain

# Each round learns through the ones before it. Within a round, the slowest come first.
_ROUNDS = (
    ("noise",),
    ("best", "balanced", "balanced-stacks", "fast", "fast-stacks", "paper"),
    ("balanced-finisher", "fast-finisher"),
    ("best-finisher", "bigamp-finisher", "scales"),
)
_MODELS = [name for names in _ROUNDS for name in names]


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
    """Train the shipped models and write them to FOLDER; the package reads fastlr/models.

    After an interruption, the same command goes on where it stopped.
    """
    folder.mkdir(parents=True, exist_ok=True)
    finished = {name: folder / f"{name}.{effort:g}.finished" for name in presets or _MODELS}
    for names in _ROUNDS:
        waiting = [name for name in names if name in finished and not finished[name].exists()]
        processes = max(min(thread_count(None), len(waiting)), 1)
        options = folder, effort, thread_count(None) // processes
        with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
            jobs = {pool.submit(retrain, name, *options): name for name in waiting}
            for job in as_completed(jobs):
                click.echo(job.result())
                finished[jobs[job]].touch()
    for mark in finished.values():
        mark.unlink()


if __name__ == "__main__":
    main()
