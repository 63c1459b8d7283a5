"""`joint_axis` means the same in the function, dask, xarray, the command and MATLAB."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray

import fastlr
from fastlr import matlab
from fastlr.pipeline import plan, streaming
from tests.command import FAST, denoised, records, refusal, run
from tests.scenes import noisy, photo


@pytest.fixture
def small_regions(monkeypatch):
    """Stacks of a test's size are cut as large ones are."""
    monkeypatch.setattr(plan, "_FRAMES", (5, 5))
    monkeypatch.setattr(plan, "_JOINT_VALUES", 1)
    monkeypatch.setattr(plan, "_SHORTEST_SIDE", 140)


def fields(times=12, places=2, rows=48, columns=80):
    """(time, place, row, column): a series at each of some places that show other things."""
    clean = np.stack([np.rot90(photo(), k)[40:, 50:][:rows, :columns] for k in range(places)])
    return noisy(np.stack([clean] * times), 15).astype(np.float32)


def denoise(image, *arguments, **options):
    return fastlr.denoise(image, *arguments, preset="fast", **options)


@pytest.mark.usefixtures("small_regions")
@pytest.mark.parametrize(("axes", "waiting"), [("TZYX", 0), ("TZYX", 1 << 30), ("ZTYX", 0)])
def test_all_executors_find_the_axis_and_give_the_same_bits(axes, waiting, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "_MOST_BYTES_WAITING", waiting)
    axis, image = axes.index("T"), fields()
    image[7, 1, 20:26, 30:35] += 900
    image = np.ascontiguousarray(np.moveaxis(image, 0, axis))
    eager = denoise(image)
    assert np.array_equal(eager, denoise(image, joint_axis=axis - 4))
    assert not np.array_equal(eager, denoise(image, joint_axis=None))
    assert np.array_equal(eager, denoise(image, fastlr.estimate_noise(image)))
    for chunks in (1, 1, 48, 50), (7, 3, 20, 80):
        assert np.array_equal(eager, denoise(da.from_array(image, chunks)).compute())

    tifffile.imwrite(tmp_path / "a.tif", image, metadata={"axes": axes}, photometric="minisblack")
    [record] = records("denoise", tmp_path / "a.tif", *FAST, "--impulse-mask")
    assert record["joint_axis"] == axis
    assert np.array_equal(eager, tifffile.imread(record["output"]))
    [mask] = tmp_path.glob("*impulses*")
    assert np.array_equal(tifffile.imread(mask) > 0, fastlr.find_impulses(image))
    assert tifffile.imread(mask).sum() >= 30 * 255


@pytest.mark.usefixtures("small_regions")
def test_each_channel_of_a_file_is_its_own_series(tmp_path):
    image = fields() * np.float32([1, 30])[:, None, None]
    tifffile.imwrite(tmp_path / "a.tif", image, imagej=True, metadata={"axes": "TCYX"})
    result = tifffile.imread(denoised(tmp_path / "a.tif"))
    assert np.array_equal(result[:, 1], denoise(image[:, 1]))


def test_the_command_takes_and_says_an_axis_by_name(tmp_path):
    path, image = tmp_path / "a.tif", fields(4)
    tifffile.imwrite(path, image, imagej=True, metadata={"axes": "TZYX"})
    assert "does not name one of its axes of frames" in refusal(path, "--joint-axis", "Y")
    for choice, words in {
        "auto": "axis 0 (T)",
        "z": "axis 1 (Z)",
        "none": "each frame alone",
    }.items():
        assert words in run("denoise", path, *FAST, "--overwrite", "--joint-axis", choice).stdout


def test_a_data_array_names_the_axis():
    image = xarray.DataArray(fields(4), dims=("time", "place", "y", "x"))
    assert np.array_equal(denoise(image, joint_axis="place"), denoise(image.data, joint_axis=1))
    with pytest.raises(ValueError, match="joint_axis must be one of"):
        denoise(image, joint_axis="z")


@pytest.mark.parametrize(("given", "axis"), [("auto", "auto"), (4, 1), (0, None)])
def test_matlab_counts_the_axis_from_one(given, axis):
    image = fields(4)
    options = "ChannelAxis", 0, "JointAxis", given, "Preset", "fast"
    result = matlab.fastlr_denoise(image.transpose(2, 3, 0, 1), *options)
    assert np.array_equal(result.transpose(2, 3, 0, 1), denoise(image, joint_axis=axis))


def test_the_commands_memory_does_not_grow_with_a_joined_stack(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "_FRAMES", (10, 10))
    peaks = []
    for count in (5, 50, 100):  # the first loads kernels; 50 fill the sample
        tifffile.imwrite(tmp_path / f"{count}.tif", fields(count, 1, 128, 128)[:, 0])
        tracemalloc.start()
        denoised(tmp_path / f"{count}.tif", "--workers", 1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 50 * 128 * 128 * 4 / 4
