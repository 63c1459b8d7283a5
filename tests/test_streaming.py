"""Stacks go through the command a few frames at a time."""

import tracemalloc

import numpy as np
import pytest
import tifffile
import zarr

import fastlr
from tests.command import FAST, denoised, noisy, records, scene

ALONE = "--joint-axis", "none"


def frames(count, side=128):
    return noisy(np.broadcast_to(40 * scene(side, side), (count, side, side)), 200, np.uint16)


@pytest.mark.parametrize("workers", [1, 2])
def test_every_frame_is_treated_alike_and_in_order(tmp_path, workers):
    source = frames(11, 64)
    tifffile.imwrite(tmp_path / "a.tif", source)
    [record] = records("denoise", tmp_path / "a.tif", *FAST, *ALONE, "--workers", workers)
    noise = fastlr.NoiseModel.from_dict(record["noise"][0])
    expected = [fastlr.denoise(frame, noise, preset="fast") for frame in source]
    np.testing.assert_array_equal(tifffile.imread(record["output"]), expected)


def test_frame_equals_its_result_alone_at_the_same_sigma(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", frames(5))
    tifffile.imwrite(tmp_path / "b.tif", frames(5)[2])
    stack, alone = (
        denoised(tmp_path / name, "--sigma", 200, *ALONE) for name in ("a.tif", "b.tif")
    )
    difference = tifffile.imread(stack)[2].astype(float) - tifffile.imread(alone)
    assert np.mean(difference != 0) < 0.02
    assert difference.std() < 0.005 * 200


@pytest.mark.parametrize("suffix", [".tif", ".zarr"])
def test_memory_does_not_grow_with_the_stack(tmp_path, suffix):
    peaks = []
    for number, count in enumerate((4, 48, 96)):  # the first loads kernels; 48 fill the sample
        path = tmp_path / f"{number}{suffix}"
        if suffix == ".tif":
            tifffile.imwrite(path, frames(count), photometric="minisblack")
        else:
            zarr.create_array(path, data=frames(count), chunks=(2, 128, 128))
        tracemalloc.start()
        denoised(path, "--removed-noise", "--workers", 1, *ALONE)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < frames(96 - 48).nbytes / 4
