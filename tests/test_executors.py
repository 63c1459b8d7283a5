"""The function, dask and the command are one pipeline: they agree on any input."""

import itertools
import json

import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray

import fastlr
from fastlr.pipeline import plan, resolve
from fastlr.pipeline.plan import Cuts, Plan
from fastlr.pipeline.sampler import SAMPLE_PIXELS, boxes_to_sample, merged, piece_of
from fastlr.pipeline.window import Layers, Window
from tests.command import records
from tests.scenes import colour_photo, decibels, noisy, photo, rms, salted


@pytest.fixture
def small_regions(monkeypatch):
    """Frames of a test's size are cut as large ones are."""
    monkeypatch.setattr(plan, "_REGION_VALUES", 1)
    monkeypatch.setattr(plan, "_SHORTEST_SIDE", 162)


def random_stack(rng, is_blind):
    """A clean and a noisy (frame, row, column, channel), some of whose frames may be odd."""
    picture = np.tile(colour_photo() if rng.random() < 0.3 else photo()[..., None], (2, 2, 1))
    rows, columns = rng.integers(90, 250, 2)
    clean = np.stack(
        [np.roll(picture, 31 * k, 1)[:rows, :columns] for k in range(rng.integers(1, 7))]
    )
    image = noisy(clean, 12, seed=int(rng.integers(99)))
    for k, oddity in enumerate(rng.integers(7, size=len(image))):
        if oddity == 0 and k:
            image[k] = clean[k] = 0
        elif oddity == 1:
            image[k] = salted(image[k], 0.2)[0]
        elif oddity == 2 and is_blind:
            image[k] = noisy(clean[k], 30, seed=k)
    return clean, image.astype(np.float32)


def random_chunks(rng, length):
    return tuple(np.diff([0, *np.sort(rng.integers(length + 1, size=rng.integers(4))), length]))


@pytest.mark.usefixtures("small_regions")
@pytest.mark.parametrize("seed", range(12))
def test_the_function_dask_and_the_command_agree(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    sigma = [None, None, 12][seed % 3]
    clean, image = random_stack(rng, sigma is None)
    model = fastlr.estimate_noise(image, sigma=sigma, channel_axis=-1)
    eager = fastlr.denoise(image, sigma, channel_axis=-1)
    assert decibels(eager, clean) > decibels(image, clean) + 3
    np.testing.assert_array_equal(fastlr.denoise(image, model, channel_axis=-1), eager)

    np.save(tmp_path / "a.npy", image)
    options = ["--channel-axis", "-1", *(["--sigma", sigma] if sigma else [])]
    [record] = records("denoise", tmp_path / "a.npy", *options)
    assert record["noise"] == [json.loads(json.dumps(model.to_dict()))]
    np.testing.assert_array_equal(np.load(record["output"]), eager)

    found, real = [], resolve.with_own_frames
    monkeypatch.setattr(
        "fastlr.pipeline.lazy.with_own_frames", lambda *a: found.append(real(*a)) or found[-1]
    )
    chunks = [random_chunks(rng, length) for length in image.shape]
    lazy = fastlr.denoise(da.from_array(image, tuple(chunks)), sigma, channel_axis=-1)
    np.testing.assert_array_equal(lazy.compute(), eager)
    assert {(each.channels, each.groups) for each in found} == {(model.channels, model.groups)}
    assert dict(itertools.chain(*(each.frames for each in found))) == dict(model.frames)


@pytest.mark.parametrize("sigma", [None, 10])
def test_impulses_in_one_frame_of_a_long_stack_go(sigma):
    clean = photo()[:64, :96]
    stack = noisy(np.broadcast_to(clean, (300, 64, 96)), 10)
    stack[123] = salted(stack[123], 0.3)[0]
    assert [number for number, _ in fastlr.estimate_noise(stack, sigma=sigma).frames] == [123]
    result = fastlr.denoise(da.from_array(stack, (7, 64, 96)), sigma, preset="fast")[123]
    assert rms(result.compute() - clean) < 10


@pytest.mark.parametrize("exposed", [np.s_[1::2], np.s_[57:58]], ids=["odd", "one"])
def test_frames_among_blank_ones_are_denoised(exposed, tmp_path):
    clean, stack = photo()[:128, :128], np.zeros((100, 128, 128), np.float32)
    stack[exposed] = noisy(stack[exposed] + clean, 15)
    tifffile.imwrite(tmp_path / "a.tif", stack)
    [record] = records("denoise", tmp_path / "a.tif", "--preset", "fast")
    result = tifffile.imread(record["output"])
    assert rms(result[exposed] - clean) < 9
    assert not result[stack == 0].any()
    model = fastlr.NoiseModel.from_dict(record["noise"][0])
    assert model.of_frame(57).sigma == pytest.approx(15, rel=0.1)


def test_a_frames_own_noise_is_for_that_stack_alone():
    stack = noisy(np.broadcast_to(photo()[:96, :96], (5, 96, 96)), 5)
    stack[0] = noisy(photo()[:96, :96], 30)
    model = fastlr.estimate_noise(stack)
    assert [model.of_frame(k).sigma for k in (0, 1)] == pytest.approx([30, 5], rel=0.15)
    assert "1 of 5 frames" in str(model)
    alone = fastlr.denoise(stack[1], model, preset="fast")
    assert rms(alone - photo()[:96, :96]) < 5


@pytest.mark.parametrize("seed", range(20))
def test_regions_cover_an_axis_once_whatever_the_windows(seed):
    rng = np.random.default_rng(seed)
    length = int(rng.integers(1, 300))
    cuts = Cuts(length, int(rng.integers(1, length + 1)), int(rng.integers(9)))
    middle = int(rng.integers(length + 1))
    numbers = [*cuts.within(slice(0, middle)), *cuts.within(slice(middle, length))]
    axis = np.arange(length)
    parts = [axis[span.with_halo][span.inner] for span in map(cuts.span, numbers)]
    np.testing.assert_array_equal(np.concatenate(parts), axis)


def test_the_sample_is_bounded_spread_and_knows_its_places():
    frame = np.arange(3000 * 2000).reshape(3000, 2000)
    window = Window.whole(Layers(np.broadcast_to(frame, (1000, 1, 3000, 2000))))
    boxes = boxes_to_sample(window.plan)
    sample = merged([piece_of(window.block(box), len(boxes)) for box in boxes])
    assert 0.9 * SAMPLE_PIXELS < sample.values.size <= SAMPLE_PIXELS
    frames, rows, columns = sample.places.T
    assert np.diff([0, *frames, 1000]).max() <= 64
    np.testing.assert_array_equal(sample.values[0, :, 0, 0], frame[rows, columns])
    assert Plan.of((1000, 1, 3000, 2000)).count(window.plan.whole) == 6000


def test_data_is_found_on_an_island_in_nan():
    image = np.full((2048, 2048), np.nan, np.float32)
    image[908:1036, 982:1110] = noisy(np.full((128, 128), 100), 15)
    assert fastlr.estimate_noise(image).sigma == pytest.approx(15, rel=0.1)


@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_data_array_keeps_its_labels(is_lazy):
    values = noisy(colour_photo()[:48, :64], 15)
    coordinates = {"x": 0.3 * np.arange(64)}
    image = xarray.DataArray(values, coordinates, ("y", "x", "c"), "T", {"units": "K"})
    mask = xarray.DataArray(np.eye(64, 48, dtype=bool), dims=("x", "y"))
    result = fastlr.denoise(image.chunk(y=20) if is_lazy else image, mask=mask, channel_axis="c")
    assert (result.chunks is not None) == is_lazy
    expected = fastlr.denoise(values, mask=np.eye(48, 64, dtype=bool), channel_axis=-1)
    xarray.testing.assert_identical(result.compute(), image.copy(data=expected))
    with pytest.raises(ValueError, match="channel_axis must be one of"):
        fastlr.denoise(image, channel_axis="band")
