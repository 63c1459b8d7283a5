"""The command's processor time and peak memory on one stack in each format, beside .npy.

python -m benchmarks.formats [FRAMES]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import zarr

import fastlr
from tests.command import noisy, scene
from tests.dicom import write_dicom, write_series
from tests.microscopes import write_czi

SIDE = 512


def write_inputs(folder, frames):
    stack = np.stack([noisy(8 * scene(SIDE, SIDE), 60, np.uint16, seed) for seed in range(frames)])
    for suffix in ("npy", "ome.tif", "nii", "nii.gz", "mrc", "h5"):
        fastlr.io.write(folder / f"a.{suffix}", stack)
    with h5py.File(folder / "deep.h5", "w") as file:
        file.create_dataset("data", data=stack, chunks=(frames, 64, 64))
    zarr.create_array(folder / "deep.zarr", data=stack, chunks=(frames, 64, 64))
    write_dicom(folder / "a.dcm", stack)
    write_series(folder / "series", stack, list(map(str, range(frames))))
    write_czi(folder / "a.czi", [({"Z": z}, plane) for z, plane in enumerate(stack)])


def cost(path, results):
    options = ["--format", "dcm"] if path.suffix in ("", ".dcm") else []
    command = ["denoise", path, "-o", results, "--overwrite", "--preset", "fast", *options]
    with subprocess.Popen(
        [sys.executable, "-m", "fastlr", *command], stdout=subprocess.PIPE
    ) as run:
        _, status, usage = os.wait4(run.pid, 0)
    assert status == 0, path
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    frames = int(sys.argv[1]) if sys.argv[1:] else 100
    with tempfile.TemporaryDirectory() as inputs, tempfile.TemporaryDirectory() as results:
        # In a process of its own: a child's peak memory starts from its parent's.
        code = f"import benchmarks.formats as f; f.write_inputs(f.Path({inputs!r}), {frames})"
        subprocess.run([sys.executable, "-c", code], check=True)
        base = min(cost(Path(inputs, "a.npy"), results)[0] for _ in range(2))
        print(f"| Input | Time, where .npy's {base:.1f} s is 1 | Peak memory, MB |\n|-|-|-|")
        for path in sorted(Path(inputs).iterdir()):
            seconds, memory = cost(path, results)
            print(f"| {path.name} | {seconds / base:.2f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
