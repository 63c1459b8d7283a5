"""Denoising a camera's mosaic before it is developed, against denoising the developed picture.

python -m benchmarks.raw FOLDER_OF_COLOUR_PICTURES
"""

import itertools
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import fastlr
from tests.command import denoised
from tests.microscopes import write_dng

PHOTONS_AT_WHITE = 30, 100, 1000
FILTERS = {"Equal": (1, 1, 1), "Daylight": (0.5, 1, 0.65)}  # the share of white that each passes
SIDE = 384


def developed(raw, path):
    fastlr.io.write(path, raw, overwrite=True)
    return fastlr.io.read(path).pixels


def scores(light, photons, neutral, folder):
    """PSNR against the developed exposure without noise: noisy, denoised after, and before."""
    write_dng(folder / "clean.dng", light, None, neutral)
    write_dng(folder / "noisy.dng", light, photons, neutral)
    raw, output = fastlr.io.read(folder / "noisy.dng"), folder / "a.tif"
    clean, noisy = developed(fastlr.io.read(folder / "clean.dng"), output), developed(raw, output)
    after = fastlr.denoise(noisy, channel_axis=-1)
    before = fastlr.io.read(
        denoised(folder / "noisy.dng", "--preset", "balanced", "--overwrite")
    ).pixels
    return [fastlr.psnr(clean, image) for image in (noisy, after, before)]


def main():
    warnings.filterwarnings("ignore", "not carried")
    paths = sorted(Path(sys.argv[1]).glob("*.png"))
    lights = [(fastlr.io.read(path).pixels[:SIDE, :SIDE] / 255) ** 2.2 for path in paths]
    print("| Filters | Photons at white | Noisy | Denoised afterwards | Mosaic denoised |")
    print("|-|-|-|-|-|")
    with tempfile.TemporaryDirectory() as folder:
        for (name, neutral), photons in itertools.product(FILTERS.items(), PHOTONS_AT_WHITE):
            rows = [scores(light, photons, neutral, Path(folder)) for light in lights]
            print(
                f"| {name} | {photons} | "
                + " | ".join(f"{mean:.2f}" for mean in np.mean(rows, 0))
                + " |"
            )


if __name__ == "__main__":
    main()
