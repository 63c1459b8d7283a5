"""Denoising across frames: quality, and the race against V-BM3D and BM4D.

    python -m benchmarks.stacks DATA race [--threads N]
    python -m benchmarks.stacks DATA quality

Noise of σ = 20 is added with seed 0, unclipped. A clip is the central 192×192 of a video's first
16 frames, and a volume its central 64×96×96. PSNR is from the error over the whole stack.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

import fastlr
from benchmarks import peers
from benchmarks.protocol import Picture, corrupt, least_time, load_folder, score

SIGMA = 20
PRESETS = "fast", "balanced", "best"
Denoiser = Callable[[Picture, float | None], Picture]


def central(stack: np.ndarray, *sides: int) -> np.ndarray:
    """The middle of the last axes."""
    starts = (max(n - m, 0) // 2 for n, m in zip(stack.shape[-len(sides) :], sides, strict=True))
    return stack[..., *(slice(start, start + m) for start, m in zip(starts, sides, strict=True))]


def read(path: Path) -> Picture:
    stack = tifffile.imread(path)
    return stack * (255 / np.iinfo(stack.dtype).max)


def clips(data: Path) -> list[Picture]:
    return [central(read(path)[:16], 192, 192) for path in sorted(data.glob("video/*.tif"))]


def volume(data: Path, name: str) -> Picture:
    return central(read(data / "volumes" / f"{name}.tif"), 64, 96, 96)


def mean_score(denoise: Denoiser, stacks: list[Picture], sigma: float | None = SIGMA) -> float:
    return float(np.mean([score(denoise(corrupt(x, SIGMA), sigma), x) for x in stacks]))


def confocal_repeats(data: Path, denoise: Denoiser) -> float:
    """Four exposures of each of three fields, against a mean of 50."""
    scores = []
    for path in sorted(data.glob("science/series/confocal_*_noisy.tif")):
        names = path, str(path).replace("_noisy.tif", "_mean50.tif")
        noisy, clean = (central(tifffile.imread(name), 256, 256) for name in names)
        scores.append(score(denoise(noisy, None), clean.astype(float)))
    return float(np.mean(scores))


def tirf(data: Path, denoise: Denoiser) -> float:
    """Twenty short exposures against a long one, on 0..255, after the best gain and offset."""
    noisy, clean = (
        central(tifffile.imread(data / "science" / "series" / f"tirf_{name}.tif"), 128, 128)
        for name in ("200hz", "9hz_reference")
    )
    result = denoise(noisy, None).astype(float)
    clean = np.broadcast_to((clean - clean.min()) * (255 / np.ptp(clean)), result.shape)
    return score(np.polyval(np.polyfit(result.ravel(), clean.ravel(), 1), result), clean)


def quality(data: Path) -> Iterator[str]:
    entrants = {"Each frame alone": {"joint_axis": None}} | {p: {"preset": p} for p in PRESETS}
    unrelated = np.stack([central(x, 256, 256) for x in load_folder(data / "set12")])
    yield "| Set | " + " | ".join(entrants) + " |"
    for name, measure in {
        "Seven clips": partial(mean_score, stacks=clips(data)),
        "The same, blind": partial(mean_score, stacks=clips(data), sigma=None),
        "Colin27": partial(mean_score, stacks=[volume(data, "colin27_t1")]),
        "cells3d": partial(mean_score, stacks=[volume(data, "cells3d_nuclei")]),
        "Confocal repeats, blind": partial(confocal_repeats, data),
        "TIRF at 200 Hz, blind": partial(tirf, data),
        "Set12 as one stack": partial(mean_score, stacks=[unrelated]),
        "Whole tennis": partial(mean_score, stacks=[read(data / "video" / "tennis.tif")]),
    }.items():
        calls = (partial(fastlr.denoise, dtype=float, **options) for options in entrants.values())
        yield f"| {name} | " + " | ".join(f"{measure(call):.2f}" for call in calls) + " |"


def race(data: Path, threads: int) -> Iterator[str]:
    """A peer is called once, and fastlr gets the least of several warm calls."""
    tennis, brain = read(data / "video" / "tennis.tif")[:64], volume(data, "colin27_t1")
    yield "| Stack | Method | dB | Seconds | Times the peer's speed |"
    for name, clean, rival, peer in (
        ("tennis, 64 frames", tennis, "V-BM3D", partial(peers.vbm3d, threads=threads)),
        ("Colin27", brain, "BM4D", partial(peers.pip_bm4d, threads=threads)),
    ):
        noisy, start = corrupt(clean, SIGMA).astype(np.float32), time.perf_counter()
        try:
            result, theirs = peer(noisy, SIGMA), time.perf_counter() - start
            yield f"| {name} | {rival} | {score(result, clean):.2f} | {theirs:.3g} | 1 |"
        except ImportError as error:
            theirs = np.nan
            yield f"{rival} needs {error.name}"
        for preset in PRESETS:
            call = partial(fastlr.denoise, noisy, SIGMA, preset=preset, workers=threads)
            psnr, ours = score(call(), clean), least_time(call, 3, budget=4)
            yield f"| {name} | {preset} | {psnr:.2f} | {ours:.3g} | {theirs / ours:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("table", choices=("race", "quality"))
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    for line in race(given.data, given.threads) if given.table == "race" else quality(given.data):
        print(line, flush=True)


if __name__ == "__main__":
    main()
