"""`fastlr demo`."""

import time
from pathlib import Path

import click

import fastlr
from fastlr.cli import options
from fastlr.cli.report import Report
from fastlr.common.compiling import announcing_compilation
from fastlr.methods.names import METHODS, PRESETS

_SIGMA, _IMPULSE_DENSITY = 20, 0.2


@click.command(short_help="Add noise to a bundled picture, and remove it again.")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    help="The before-and-after picture.  [default: fastlr_demo.png]",
)
@options.overwrite
@click.option("--method", type=click.Choice(METHODS), default="osc", show_default=True)
@click.option("--preset", type=click.Choice(PRESETS), default="balanced", show_default=True)
@options.as_json
def demo(*, output: Path | None, overwrite: bool, method: str, preset: str, as_json: bool) -> None:
    """Add Gaussian and impulse noise to a bundled picture, then remove it without being told."""
    import skimage.data

    from fastlr.io.atomic import staged
    from fastlr.io.preview import write_preview

    output = output or _free_name(overwrite)
    if output.suffix.lower() != ".png":
        raise click.UsageError("the name after -o must end in .png")
    clean = skimage.data.camera()
    noisy = fastlr.add_noise(clean, _SIGMA, _IMPULSE_DENSITY, rng=0)
    with staged([output], overwrite) as [draft], announcing_compilation():
        fastlr.denoise(noisy, method=method, preset=preset)  # loads the kernels
        start = time.perf_counter()
        result = fastlr.denoise(noisy, method=method, preset=preset)
        seconds = time.perf_counter() - start
        before, after = fastlr.psnr(clean, noisy), fastlr.psnr(clean, result)
        added = f"sigma {_SIGMA} and {_IMPULSE_DENSITY:.0%} impulses"
        captions = f"With {added}: {before:.1f} dB", f"Denoised in {seconds:.2f} s: {after:.1f} dB"
        write_preview(draft, noisy[..., None], result[..., None], captions=captions)
    Report(as_json).result(
        f"512×512 with {added}: PSNR {before:.2f} dB, denoised to {after:.2f} dB "
        f"in {seconds:.2f} s; wrote {output}",
        {"output": output, "noisy_psnr": before, "psnr": after, "seconds": seconds},
    )


def _free_name(overwrite: bool) -> Path:
    """The demo can be repeated, and still replaces nothing."""
    path, number = Path("fastlr_demo.png"), 1
    while path.exists() and not overwrite:
        number += 1
        path = Path(f"fastlr_demo_{number}.png")
    return path
