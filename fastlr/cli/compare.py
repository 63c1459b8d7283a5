"""`fastlr compare`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import fastlr
from fastlr.cli import options
from fastlr.cli.report import Report


@click.command(short_help="Measure PSNR and SSIM against a clean image.")
@click.argument("reference", type=options.EXISTING)
@click.argument("images", nargs=-1, required=True, type=options.PATH)
@options.data_range
@options.layout
@options.as_json
def compare(
    *,
    reference: Path,
    images: Sequence[Path],
    data_range: float | None,
    as_json: bool,
    **layout: Any,
) -> None:
    """Measure the PSNR and SSIM of each of IMAGES against the clean REFERENCE.

    Pictures are compared as they are displayed, and without their alpha.
    """
    import numpy as np

    from fastlr.cli.sources import Sources, naming
    from fastlr.io.picture import describe_shape

    sources, report = Sources(images, **layout), Report(as_json)
    with naming(reference):
        clean, peak = sources.frames(reference)
    white = data_range or peak
    for path in images:
        with report.attempt(path):
            image, _ = sources.frames(path)
            if image.shape != clean.shape:
                shapes = f"{describe_shape(image.shape)}, not {describe_shape(clean.shape)}"
                raise ValueError(f"its frames × rows × columns × channels are {shapes}")
            if (
                not data_range
                and image.dtype != clean.dtype
                and "f" not in image.dtype.kind + clean.dtype.kind
            ):
                raise ValueError(
                    f"it is {image.dtype} and the reference is {clean.dtype}: "
                    "pass --data-range if they are in the same units"
                )
            unknown = np.ma.getmaskarray(clean) | ~np.isfinite(np.asarray(clean))
            if unknown.any() or np.ma.is_masked(image):
                known = np.ma.masked_array(clean, unknown)
                psnr, ssim = fastlr.psnr(known, image, data_range=white), None
            else:
                psnr = fastlr.psnr(clean, image, data_range=white)
                ssim = fastlr.ssim(clean, image, data_range=white, channel_axis=-1)
            words = "no SSIM, as pixels are missing" if ssim is None else f"SSIM {ssim:.4f}"
            record = {"input": path, "psnr": psnr if math.isfinite(psnr) else None, "ssim": ssim}
            report.result(f"{path}: PSNR {psnr:.2f} dB, {words}", record)
    report.finish(len(images))
