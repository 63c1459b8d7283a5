"""Blind denoising against known parameters, and on real noise: the figures of docs/noise.md.

python -m benchmarks.blind DATA [PART...]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

import fastlr
from benchmarks.protocol import (
    MIXED_SETTINGS,
    Picture,
    corrupt,
    gaussian_score,
    least_time,
    load,
    load_folder,
    mixed_scores,
    score,
)


def _blind(noisy: Picture, sigma: float) -> Picture:
    return fastlr.denoise(noisy)


def _blind_bytes(noisy: Picture, sigma: float) -> Picture:
    return fastlr.denoise(noisy.round().clip(0, 255).astype(np.uint8))


def level(data: Path) -> None:
    pictures = load_folder(data / "set12")
    for sigma in (10, 15, 25, 50, 75):
        found = [
            fastlr.estimate_noise(corrupt(x, sigma, 0, i)).sigma for i, x in enumerate(pictures)
        ]
        print(
            f"Set12, σ {sigma}: estimate off by {np.mean(np.abs(np.divide(found, sigma) - 1)):.1%}"
        )


def gaussian(data: Path) -> None:
    pictures, known = load_folder(data / "set12"), partial(fastlr.denoise, impulses=False)
    for sigma in (15, 25, 50):
        scores = [gaussian_score(denoise, pictures, sigma) for denoise in (known, _blind)]
        print(f"Set12, σ {sigma}: known {scores[0]:.2f}, blind {scores[1]:.2f} dB")


def mixed(data: Path) -> None:
    columns = (mixed_scores(denoise, data) for denoise in (fastlr.denoise, _blind, _blind_bytes))
    for (sigma, density), known, blind, clipped in zip(MIXED_SETTINGS, *columns, strict=True):
        print(
            f"σ {sigma}, {density:.0%}: known {known:.2f}, blind {blind:.2f}, uint8 {clipped:.2f}"
        )


def colour(data: Path) -> None:
    pictures = load_folder(data / "kodak24")[::4]
    known = gaussian_score(partial(fastlr.denoise, channel_axis=-1), pictures, 25)
    blind = gaussian_score(lambda noisy, _: fastlr.denoise(noisy, channel_axis=-1), pictures, 25)
    print(f"Every fourth kodak24, σ 25: known {known:.2f}, blind {blind:.2f} dB")


def real(data: Path) -> None:
    for name, pattern, words, mode in (
        ("polyu", "polyu/*real*", ("_real", "_mean"), "RGB"),
        ("cc15", "cc15/*real*", ("_real", "_mean"), "RGB"),
        ("sidd", "sidd/*noisy*", ("_noisy", "_clean"), "RGB"),
        ("Confocal", "science/fmd/raw/Confocal*", ("/raw/", "/gt/"), "L"),
        ("Circuit, whole", "photos/circuit_iso6400.jpg", ("_iso6400", "_mean"), "RGB"),
    ):
        scores = []
        for path in sorted(data.glob(pattern)):
            pair = load(path, mode), load(Path(path.as_posix().replace(*words)), mode)
            noisy, truth = pair if name.endswith("whole") else map(_centre, pair)
            scores.append((score(noisy, truth), score(_as_a_file(noisy), truth)))
        before, after = np.transpose(scores)
        print(
            f"{name}: input {before.mean():.2f}, blind {after.mean():.2f} dB, "
            f"least gain {min(after - before):+.2f} dB"
        )


def clean(data: Path) -> None:
    for name, every, mode in (("kodak24", 1, "RGB"), ("train400", 10, "L")):
        pictures = (_centre(load(path, mode)) for path in sorted((data / name).iterdir())[::every])
        with np.errstate(divide="ignore"):  # an unchanged picture scores infinity
            scores = [score(_as_a_file(picture), picture) for picture in pictures]
        print(f"{name}, clean: median {np.median(scores):.1f} dB, least {min(scores):.1f} dB")


def spots(data: Path) -> None:
    for path in sorted(data.glob("science/neutron/*.tif")):
        frame = fastlr.io.read(path).pixels
        median = ndimage.median_filter(frame, 3)
        ground = ndimage.median_filter(median, 7).astype(float)
        sigma = 1.4826 * ndimage.median_filter(np.abs(frame - ground), 21)
        before, filtered, ours = (
            ndimage.label(image - ground > 5 * sigma, np.ones((3, 3)))[1]
            for image in (frame, median, fastlr.denoise(frame))
        )
        print(f"{path.stem}, spots over 5 σ: input {before}, 3×3 median {filtered}, blind {ours}")


def _centre(picture: Picture) -> Picture:
    top, left = (max(length // 2 - 128, 0) for length in picture.shape[:2])
    return picture[top : top + 256, left : left + 256]


def _as_a_file(picture: Picture) -> Picture:
    channel_axis = -1 if picture.ndim == 3 else None
    return fastlr.denoise(picture.astype(np.uint8), channel_axis=channel_axis)


def speed(data: Path) -> None:
    grey = corrupt(load(data / "set12/08.png"), 25)
    whole = least_time(lambda: fastlr.denoise(grey, 25))
    estimate = least_time(lambda: fastlr.estimate_noise(grey))
    print(f"512×512: estimate {1000 * estimate:.0f} ms, {estimate / whole:.0%} of balanced")
    photo = corrupt(load_folder(data / "kodak24")[0], 25)
    in_colour = least_time(lambda: fastlr.denoise(photo, 25, channel_axis=-1))
    in_grey = least_time(lambda: fastlr.denoise(photo[..., 1], 25))
    print(f"Colour takes {in_colour / in_grey:.2f} times as long as grey")
    circuit = load(data / "photos/circuit_iso6400.jpg", "RGB")
    seconds = least_time(lambda: _as_a_file(circuit)) / circuit[..., 0].size
    print(f"The circuit photograph, blind: {1e6 * seconds:.2f} s a megapixel")


PARTS = {
    part.__name__: part for part in (level, gaussian, mixed, colour, real, clean, spots, speed)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.data)
