"""Race fastlr's presets against the installed peers, and draw PSNR against time.

    python -m benchmarks.race DATA [--threads N] [--plot docs/images/race.png]

PSNR is the mean over Set12 at σ = 25. Time is for its first 512×512 image.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt

import fastlr
from benchmarks import peers
from benchmarks.protocol import corrupt, gaussian_score, least_time, load, load_folder

SIGMA = 25
# Networks are timed with random weights, or not at all, so their PSNR is the published one.
PUBLISHED = {"FFDNet": 30.43, "DnCNN": 30.44}
UNTIMED = {"DRUNet": 30.94, "Restormer": 31.08}


class Result(NamedTuple):
    name: str
    threads: int
    psnr: float
    seconds: float


def entrants(threads: int) -> Iterator[tuple[str, int, Callable[..., Any]]]:
    for count in sorted({1, threads}):
        for preset in ("fast", "balanced", "best"):
            yield f"fastlr {preset}", count, partial(fastlr.denoise, preset=preset, workers=count)
    for step, search in ((6, 9), (4, 9), (3, 16)):
        yield f"bm3dcpu {step}/{search}", 1, partial(peers.bm3dcpu, step=step, search=search)
    yield "scikit-image NL-means", 1, peers.skimage_nl_means
    yield "OpenCV NL-means", threads, partial(peers.opencv_nl_means, threads=threads)
    yield "pip bm3d", threads, partial(peers.pip_bm3d, threads=threads)
    for name in PUBLISHED:
        try:
            yield name, threads, peers.network_of(name, threads)
        except ImportError:
            print(f"{name} needs onnx and onnxruntime")


def race(data: Path, threads: int) -> Iterator[Result]:
    pictures, scores = load_folder(data / "set12"), dict(PUBLISHED)
    noisy = corrupt(next(x for x in pictures if x.shape == (512, 512)), SIGMA)
    for name, count, denoise in entrants(threads):
        try:
            seconds = least_time(partial(denoise, noisy, SIGMA), repeats=20, budget=4)
        except ImportError as error:
            print(f"{name} needs {error.name}")
            continue
        if name not in scores:
            scores[name] = gaussian_score(denoise, pictures, SIGMA)
        yield Result(name, count, scores[name], seconds)


def draw(results: list[Result], path: Path) -> None:
    figure, axes = plt.subplots(figsize=(8, 4.6), layout="constrained")
    for count in sorted({result.threads for result in results}):
        style = {"marker": "o", "markerfacecolor": "white" if count == 1 else None}
        ours = [r for r in results if r.threads == count and r.name.startswith("fastlr")]
        others = [r for r in results if r.threads == count and r not in ours]
        threads = f"{count} thread{'s' * (count > 1)}"
        for group, colour, line, name in ((ours, "C3", "-", "fastlr"), (others, "C0", "", "peers")):
            points = [r.seconds for r in group], [r.psnr for r in group]
            axes.plot(*points, color=colour, linestyle=line, label=f"{name}, {threads}", **style)
    for result in {r.name: r for r in results}.values():
        offset = (-6, 7) if result.name.startswith("fastlr") else (6, -10)
        align = "right" if result.name.startswith("fastlr") else "left"
        point = result.seconds, result.psnr
        axes.annotate(
            result.name.removeprefix("fastlr "),
            point,
            offset,
            textcoords="offset points",
            ha=align,
            size=9,
        )
    for name, psnr in UNTIMED.items():
        axes.axhline(psnr, color="grey", ls=":", lw=1)
        axes.annotate(
            f"{name} (published, not timed)",
            (0.01, psnr + 0.02),
            xycoords=("axes fraction", "data"),
            size=8,
        )
    axes.set(
        xscale="log", xlabel="seconds for 512×512", ylabel=f"PSNR on Set12 at σ = {SIGMA} (dB)"
    )
    axes.margins(0.14, 0.06)
    axes.legend(loc="lower right")
    axes.grid(alpha=0.2)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--plot", type=Path, default=Path("race.png"))
    arguments, results = parser.parse_args(), []
    print("| Method | Threads | dB | Seconds |\n|-|-|-|-|")
    for result in race(arguments.data, arguments.threads):
        print("| {} | {} | {:.2f} | {:.3g} |".format(*result), flush=True)
        results.append(result)
    draw(results, arguments.plot)
    mixed = corrupt(load(arguments.data / "set12" / "08.png"), 10, 0.3)
    for method in ("osc", "bigamp"):
        call = partial(fastlr.denoise, mixed, 10, method=method, workers=arguments.threads)
        print(f"{method} balanced, σ 10 with 30% impulses: {least_time(call, 20, 4):.3g} s")


if __name__ == "__main__":
    main()
