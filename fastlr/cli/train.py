"""`fastlr train`."""

import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import fastlr
from fastlr.cli import options
from fastlr.cli.report import Report, notes_from
from fastlr.common.compiling import announcing_compilation
from fastlr.methods.names import PRESETS


@click.command(short_help="Fit a model to your own images.")
@click.option("-o", "--output", type=options.PATH, required=True, help="The model file to write.")
@options.overwrite
@click.option(
    "--noisy",
    type=options.EXISTING,
    help="A folder with a noisy image of the same name for each clean one, or one such file.",
)
@click.option(
    "--sigma",
    type=options.noise_levels,
    metavar="S[,S...]",
    help="The noise levels to add, in the images' units.  [default: three typical ones]",
)
@click.option(
    "--preset",
    type=click.Choice(PRESETS),
    default="balanced",
    show_default=True,
    help="`paper` trains OSC as published.",
)
@click.option(
    "--steps",
    type=click.IntRange(1),
    metavar="N",
    help="Gradient steps.",
    default=400,
    show_default=True,
)
@options.seed
@options.inputs
@options.workers
@options.progress
@options.as_json
def train(
    *,
    output: Path,
    overwrite: bool,
    noisy: Path | None,
    sigma: Sequence[float] | None,
    steps: int,
    preset: str,
    seed: int | None,
    workers: int | None,
    progress: bool,
    as_json: bool,
    **inputs: Any,
) -> None:
    """Fit OSC to the clean images in INPUTS, or to pairs of clean and noisy ones.

    Use the result with `fastlr denoise --model`.
    """
    from fastlr.cli.sources import Sources, naming
    from fastlr.io.atomic import staged
    from fastlr.io.guard import Guard

    start = time.perf_counter()
    sources = Sources(**inputs)
    clean_paths = list(sources.find().images)
    noisy_paths = _partners(clean_paths, noisy, sources.recursive) if noisy else []
    Guard([*clean_paths, *noisy_paths]).claim(output)

    def frames(path: Path) -> Any:
        with naming(path):
            return sources.frames(path)[0]

    with staged([output], overwrite) as [draft], announcing_compilation():
        clean_stacks, noisy_stacks = list(map(frames, clean_paths)), list(map(frames, noisy_paths))
        for path, clean, partner in zip(noisy_paths, clean_stacks, noisy_stacks, strict=False):
            if clean.shape != partner.shape:
                raise ValueError(f"{path} has another shape than its clean image")
        with warnings.catch_warnings(record=True) as caught:
            model = fastlr.train_osc(
                clean_stacks,
                noisy=noisy_stacks or None,
                sigma=sigma[0] if sigma and len(sigma) == 1 else sigma,
                preset=preset,
                channel_axis=-1,
                workers=workers,
                progress=progress,
                rng=seed or 0,
                steps=steps,
            )
        model.save(draft)
    seconds = time.perf_counter() - start
    Report(as_json).result(
        f"{model.score:.2f} dB on held-out crops of {len(clean_paths)} file(s); "
        f"wrote {output} in {seconds:.0f} s",
        {"output": output, "score": model.score, "seconds": seconds},
        notes_from(caught),
    )


def _partners(clean: Sequence[Path], noisy: Path, recursive: bool) -> list[Path]:
    """The noisy file of each clean one, by name without the suffix."""
    from fastlr.cli.sources import Sources
    from fastlr.io.formats.registry import split_name

    found = Sources([noisy], recursive).find()
    if len(clean) == 1 and not found.has_folders:
        return [noisy]
    by_name: dict[str, list[Path]] = {}
    for path in found.images:
        by_name.setdefault(split_name(path)[0].removesuffix("_noisy"), []).append(path)
    for path in clean:
        if len(by_name.get(split_name(path)[0], [])) != 1:
            raise ValueError(f"{noisy} must hold exactly one image named as {path.name} is")
    return [by_name[split_name(path)[0]][0] for path in clean]
