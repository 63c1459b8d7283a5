"""Time and memory of the command, from its start to 100 megapixels and long stacks. POSIX only.

python -m benchmarks.large_data DATA [PART ...], where a part is start, frames or stacks.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from benchmarks.protocol import corrupt, load

SIGMA = 25


def command(*arguments: object) -> tuple[float, float, str]:
    """Seconds from start to exit, peak memory in MB, and the output."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "fastlr", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {line}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - start, megabytes, output


def start_up(tile: np.ndarray, folder: Path) -> None:
    Image.fromarray(tile).save(folder / "a.png")
    for arguments in (["--help"], ["denoise", folder / "a.png", "--overwrite"]):
        print(f"{arguments[0]}: {min(command(*arguments)[0] for _ in range(4)):.2f} s")


def frames(tile: np.ndarray, folder: Path) -> None:
    """Each size follows a small image in one process, so that no time goes to loading kernels."""
    tifffile.imwrite(folder / "first.tif", tile)
    for side in (1000, 3162, 10_000):
        rows = (np.resize(tile[row % len(tile)], side).tobytes() for row in range(side))
        tifffile.imwrite(folder / "a.tif", rows, shape=(side, side), dtype="u1", rowsperstrip=1)
        inputs, megapixels = (folder / "first.tif", folder / "a.tif"), side**2 / 1e6
        for preset in ("fast", "balanced"):
            options = "--overwrite", "--json", "--preset", preset
            runs = [command("denoise", *inputs, *options) for _ in range(3 if side < 2000 else 1)]
            seconds = min(json.loads(output.splitlines()[-1])["seconds"] for *_, output in runs)
            print(
                f"{megapixels:4.0f} megapixels, {preset}: {seconds / megapixels:.3f} s each, "
                f"{runs[0][1] - 2 * megapixels:.0f} MB beyond input and output"
            )


def stacks(tile: np.ndarray, folder: Path) -> None:
    frame = tile[:128, :128].astype(np.uint16)
    tifffile.imwrite(folder / "first.tif", frame)
    for count, workers in ((200, 1), (200, 2), (2000, 2)):
        tifffile.imwrite(
            folder / "a.tif", iter([frame] * count), shape=(count, 128, 128), dtype="u2"
        )
        options = "--preset", "fast", "--overwrite", "--json", "--workers", workers
        _, peak, output = command(
            "denoise", folder / "first.tif", folder / "a.tif", *options, "--joint-axis", "none"
        )
        rate = count / json.loads(output.splitlines()[-1])["seconds"]
        print(f"{count:4} frames, {workers} thread(s): {rate:.0f} frames/s, peak {peak:.0f} MB")


def main(data: Path, names: list[str]) -> None:
    noisy = corrupt(load(data / "set12" / "10.png"), SIGMA)
    parts = {"start": start_up, "frames": frames, "stacks": stacks}
    with tempfile.TemporaryDirectory() as folder:
        for name in names or parts:
            parts[name](np.rint(noisy).clip(0, 255).astype(np.uint8), Path(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
