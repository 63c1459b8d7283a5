"""Whether the default call invents or loses anything: the figures and picture of docs/osc.md.

python -m benchmarks.faithfulness DATA [--picture docs/images/specimen.png]
"""

import argparse
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw
from scipy import ndimage

import fastlr
from benchmarks.protocol import MIXED_IMAGES, Picture, corrupt, load, score

_FWHM = 2.355  # of a Gaussian, in standard deviations


def best_blur(noisy: Picture, clean: Picture) -> Picture:
    blurs = (ndimage.gaussian_filter(noisy, width) for width in np.geomspace(0.5, 8, 40))
    return min(blurs, key=lambda blur: np.square(blur - clean).sum())


def misjudged(data: Path) -> None:
    pictures = [load(data / "set12" / f"{name}.png") for name in MIXED_IMAGES]
    mean = np.mean([score(fastlr.denoise(corrupt(x, 25), 20), x) for x in pictures])
    print(f"σ 25, told 20: {mean:.2f} dB")


def nuclei(data: Path) -> None:
    short, long = (tifffile.imread(data / f"science/nuclei/{name}.tif") for name in ("low", "high"))
    clean = 255 * (long - float(long.min())) / (np.percentile(long, 99.9) - long.min())
    result = fastlr.denoise(short, dtype=float)
    fitted = np.polyval(np.polyfit(result.ravel(), clean.ravel(), 1), result)
    print(f"Nuclei: {10 * np.log10(255**2 / np.mean((fitted - clean) ** 2)):.2f} dB")


def fields() -> None:
    for width in (1, 2, 3, 5, 8):
        rng = np.random.default_rng(width)
        clean = ndimage.gaussian_filter(rng.standard_normal((256, 256)), width, mode="wrap")
        clean /= clean.std()
        noisy = rng.normal(clean, 1)
        blur, ours = (np.std(x - clean) for x in (best_blur(noisy, clean), fastlr.denoise(noisy)))
        print(
            f"Smooth field of width {width}: {20 * np.log10(blur / ours):+.2f} dB on the best blur"
        )


def spots() -> None:
    """The share of their flux that spots keep, in an aperture of two standard deviations."""
    rng, (rows, columns) = np.random.default_rng(0), np.indices((40, 40))
    for ratio in (6, 11, 30):
        kept = []
        for width in (3, 5, 10):
            centres = rng.uniform(18, 22, (2, 12, 12, 1, 1))
            distance = np.hypot(rows - centres[0], columns - centres[1]) / (width / _FWHM)
            distance = distance.swapaxes(1, 2).reshape(480, 480)
            clean, aperture = np.exp(-(distance**2) / 2), distance < 2
            clean *= ratio * np.sqrt(aperture.sum() * 144) / clean[aperture].sum()
            noisy = rng.normal(clean, 1)
            kept.append(fastlr.denoise(noisy)[aperture].sum() / noisy[aperture].sum())
        print(f"Spots 3, 5, 10 wide at a ratio of {ratio}:", *(f"{share:.0%}" for share in kept))


def sky(data: Path) -> None:
    frame = fastlr.io.read(data / "science/astro/M13_blue_0001.fits").pixels[:, :].astype(float)
    result = fastlr.denoise(frame)
    sigma = 1.4826 * np.median(np.abs(frame - result))
    pits = result - ndimage.median_filter(result, 5) < -0.5 * sigma
    print(f"M13: {ndimage.label(pits)[1]} pits deeper than half a sigma")


def draw(path: Path) -> None:
    """Nuclei, fibres and beads that are made here, and were not trained on."""
    rng, (rows, columns) = np.random.default_rng(3), np.indices((160, 160))
    clean = np.zeros((160, 160))
    for row, column, radius in rng.uniform((15, 15, 9), (145, 145, 17), (7, 3)):
        clean += rng.uniform(0.6, 1) * (np.hypot(rows - row, columns - column) < radius)
    for level, slope, bend in rng.uniform((30, -0.8, -0.005), (130, 0.8, 0.005), (4, 3)):
        clean += 1.5 * (
            np.abs(rows - level - (slope + bend * (columns - 80)) * (columns - 80)) < 0.8
        )
    clean[tuple(rng.integers(160, size=(2, 14)))] += 18
    clean = 1 + 4 * ndimage.gaussian_filter(clean, 1.5)
    noisy = rng.poisson(clean).astype(float)
    panels = {"Clean": clean, "Photon counts": noisy, "The best blur": best_blur(noisy, clean)}
    panels["fastlr"] = fastlr.denoise(noisy)
    sheet = Image.new("L", (4 * 324 - 4, 344), "white")
    for number, (name, image) in enumerate(panels.items()):
        shown = Image.fromarray((image * 255 / clean.max()).clip(0, 255).astype(np.uint8))
        sheet.paste(shown.resize((320, 320), Image.Resampling.NEAREST), (324 * number, 24))
        if number:
            name += f", {fastlr.psnr(clean, image, data_range=clean.max()):.1f} dB"
        ImageDraw.Draw(sheet).text((324 * number + 4, 3), name, "black", font_size=16)
    sheet.save(path, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--picture", type=Path)
    arguments = parser.parse_args()
    misjudged(arguments.data)
    nuclei(arguments.data)
    fields()
    spots()
    sky(arguments.data)
    if arguments.picture:
        draw(arguments.picture)
