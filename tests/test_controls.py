"""`strength`, `grain` and a map of sigma, in every interface."""

import dask.array as da
import numpy as np
import pytest
import tifffile

import fastlr
from fastlr import matlab
from tests.command import denoised, refusal
from tests.scenes import colour_photo, decibels, noisy, photo, rms, salted

CLEAN = photo()[:128, :160]
SIGMAS = np.broadcast_to(np.where(np.arange(160) < 80, 4.0, 30.0), CLEAN.shape)


@pytest.mark.parametrize("strength", [0.5, 2])
def test_strength_multiplies_sigma(strength):
    image = noisy(CLEAN, 15)
    louder = fastlr.denoise(image, 15 * strength, impulses=False)
    assert rms(fastlr.denoise(image, 15, strength=strength, impulses=False) - louder) < 0.3
    assert rms(fastlr.denoise(image, 15, impulses=False) - louder) > 2


def test_more_strength_removes_more_and_keeps_the_rest_of_the_model():
    image, hit = salted(np.random.default_rng(0).poisson(CLEAN / 3) * 3.0, 0.05, -50, 400)
    results = [fastlr.denoise(image, strength=strength) for strength in (0, 0.5, 1, 2)]
    removed = [rms((image - result)[~hit]) for result in results]
    assert removed[0] < 0.5
    assert np.all(np.diff(removed) > 0.5)
    assert max(rms((result - CLEAN)[hit]) for result in results) < 25


def test_grain_puts_back_noise_and_no_impulses():
    image, hit = salted(noisy(CLEAN, 15), 0.1)
    smooth, grainy = (fastlr.denoise(image, grain=grain) for grain in (0, 0.3))
    found = fastlr.find_impulses(image)
    assert np.mean(found == hit) > 0.999
    np.testing.assert_allclose(
        grainy, np.where(found, smooth, 0.7 * smooth + 0.3 * image), atol=1e-3
    )


@pytest.mark.parametrize("method", ["osc", "bigamp"])
def test_a_map_treats_each_part_as_its_own_sigma_would(method):
    image = noisy(CLEAN, SIGMAS)
    result = fastlr.denoise(image, SIGMAS, method=method, preset="fast")
    for part, sigma in ((np.s_[:, :76], 4), (np.s_[:, 84:], 30)):
        alone = fastlr.denoise(image[part], sigma, method=method, preset="fast")
        assert decibels(result[part], CLEAN[part]) > decibels(alone, CLEAN[part]) - 0.3


def test_a_map_follows_frames_and_channels_and_zero_keeps_a_pixel():
    clean = np.stack([colour_photo(), colour_photo()[::-1]])
    sigmas = np.reshape([[5.0, 10, 5], [25, 15, 0]], (2, 1, 1, 3)) * np.ones(clean.shape)
    image = noisy(clean, sigmas)
    result = fastlr.denoise(image, sigmas, channel_axis=-1)
    np.testing.assert_array_equal(result[1, ..., 2], image[1, ..., 2])
    errors = np.std(result - clean, axis=(1, 2))
    assert np.all(errors <= 0.85 * sigmas[:, 0, 0])


@pytest.mark.parametrize("is_whole", [False, True])
def test_every_interface_gives_the_same(is_whole, tmp_path):
    stack = noisy(np.stack([CLEAN, CLEAN[::-1]] * 8), SIGMAS).astype(np.float32)
    sigmas = np.broadcast_to(SIGMAS, stack.shape) if is_whole else SIGMAS
    options = {"strength": 1.2, "grain": 0.25, "preset": "fast"}
    expected = fastlr.denoise(stack, sigmas, **options)
    lazy = fastlr.denoise(da.from_array(stack, 50), da.from_array(sigmas, 70), **options)
    np.testing.assert_array_equal(lazy.compute(), expected)

    for name, values in (("a.tif", stack), ("sigma.tif", sigmas)):
        tifffile.imwrite(tmp_path / name, values)
    flags = "--sigma", tmp_path / "sigma.tif", "--strength", 1.2, "--grain", 0.25
    np.testing.assert_array_equal(tifffile.imread(denoised(tmp_path / "a.tif", *flags)), expected)

    planes = np.moveaxis(sigmas, 0, -1) if is_whole else sigmas
    result = matlab.fastlr_denoise(np.moveaxis(stack, 0, -1), "Sigma", planes, **options)
    np.testing.assert_array_equal(np.moveaxis(result, -1, 0), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strength": -1}, "strength must be a number from 0"),
        ({"grain": 1.5}, "grain must be a number from 0 to 1"),
        ({"sigma": np.ones((5, 5))}, "sigma must have the image's shape"),
        ({"sigma": -SIGMAS}, "sigma must be finite and 0 or more"),
    ],
)
def test_a_bad_control_is_named(options, message):
    with pytest.raises(ValueError, match=message) as caught:
        fastlr.denoise(CLEAN, **options)
    assert [caught.value.parameter] == list(options)


def test_the_command_refuses_a_map_of_another_size(tmp_path):
    for name, values in (("a.tif", CLEAN), ("sigma.tif", SIGMAS[:50])):
        tifffile.imwrite(tmp_path / name, values)
    assert "map in --sigma is 50×160" in refusal(
        tmp_path / "a.tif", "--sigma", tmp_path / "sigma.tif"
    )
