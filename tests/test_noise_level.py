"""Blind estimation: level, clipping, Poisson noise, correlation and colour."""

import io
import json
import pickle

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

import fastlr
from fastlr.noise.spectrum import autocovariance
from fastlr.transforms.broken_line import BrokenLine
from tests.scenes import as_bytes, colour_photo, decibels, noisy, photo, rms, salted, scene


@pytest.mark.parametrize("sigma", [10, 25, 75])
@pytest.mark.parametrize("density", [0, 0.3])
@pytest.mark.parametrize("convert", [np.asarray, as_bytes])
def test_the_level_is_found_despite_impulses_and_clipping(sigma, density, convert):
    noise = fastlr.estimate_noise(convert(salted(noisy(photo(), sigma), density)[0]))
    assert noise.sigma == pytest.approx(sigma, rel=0.08)
    allowed = 0.04 if (sigma, convert) == (75, as_bytes) else 0.03  # clipping adds to the salt
    assert noise.impulse_density == pytest.approx(density, abs=allowed if density else 1e-4)
    assert not noise.is_correlated
    assert noise.gain == 0


def test_blind_is_as_good_as_knowing():
    image = noisy(photo(), 25)
    known = decibels(fastlr.denoise(image, 25, impulses=False), photo())
    assert decibels(fastlr.denoise(image), photo()) > known - 0.1


@pytest.mark.parametrize("value", [0, 128, 255])
def test_borders_do_not_lower_the_estimate_and_stay(value):
    image = as_bytes(noisy(scene(128, 128), 15))
    image[:36] = image[-36:] = value
    assert fastlr.estimate_noise(image).sigma == pytest.approx(15, rel=0.1)
    result = fastlr.denoise(image)
    assert (result[:36] == value).all()
    assert (result[-36:] == value).all()


def test_clipped_noise_is_reported_and_its_mean_restored():
    image = as_bytes(noisy(np.repeat([[10, 128]], 64, axis=1).repeat(128, axis=0), 25))
    noise = fastlr.estimate_noise(image)
    assert noise.sigma == pytest.approx(25, rel=0.08)
    assert noise.is_clipped
    assert not fastlr.find_impulses(image).any()
    assert fastlr.denoise(image)[:, :60].mean() == pytest.approx(10, abs=1)  # the input's is 15.8


def test_an_overstated_sigma_does_not_darken_shadows():
    image = as_bytes(noisy(np.repeat([[4, 128]], 32, axis=1).repeat(64, axis=0), 3))
    assert fastlr.denoise(image, 25)[:, :28].mean() == pytest.approx(4, abs=1)


def drawing():
    picture = np.full((96, 96), 255, np.uint8)
    picture[10::12, 8:88] = picture[8:88, 10::17] = picture[15::12, 15::17] = 0
    return picture


@pytest.mark.parametrize(
    "clean", [drawing(), scene(), as_bytes(scene()), data.shepp_logan_phantom()]
)
def test_drawings_come_back_unchanged(clean):
    assert np.abs(fastlr.denoise(clean) - clean.astype(float)).max() <= 0.005 * np.ptp(clean)


def test_clean_photographs_come_back_practically_unchanged():
    assert decibels(fastlr.denoise(photo()), photo()) > 42
    assert decibels(fastlr.denoise(colour_photo(), channel_axis=-1), colour_photo()) > 40


def test_sharp_texture_in_colour_is_not_taken_for_a_cameras_grain():
    tint = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(256, 256, 3)), (2, 2, 0))
    clean = as_bytes(data.grass()[:256, :256, None] + 10 * tint)
    assert decibels(fastlr.denoise(clean, channel_axis=-1), 1.0 * clean) > 34


def test_a_clean_colour_icon_is_not_taken_for_noise():
    clean = data.astronaut().reshape(64, 8, 64, 8, 3).mean(axis=(1, 3)).round()
    assert decibels(fastlr.denoise(as_bytes(clean), channel_axis=-1), clean) > 35


@pytest.mark.parametrize(("gain", "read", "pedestal"), [(0.5, 3, 0), (4, 6, 100), (25, 0, 0)])
def test_poisson_gaussian_noise_is_found_and_inverted_without_bias(gain, read, pedestal):
    clean = np.repeat([3.0, 12, 60, 250], 48)[:, None] * np.ones(192)
    image = noisy(gain * np.random.default_rng(2).poisson(clean / gain), read) + pedestal
    noise = fastlr.estimate_noise(image)
    assert noise.gain == pytest.approx(gain, rel=0.12)
    assert noise.offset + noise.gain * pedestal == pytest.approx(read**2, rel=0.25, abs=gain)
    assert noise.impulse_density < 1e-4
    result = fastlr.denoise(image)
    for band in (np.s_[4:44], np.s_[52:92], np.s_[100:140], np.s_[148:188]):
        assert abs(result[band].mean() - image[band].mean()) < 0.02 * image[band].std()
        assert result[band].std() < 0.25 * image[band].std()


def test_noise_that_peaks_in_the_midtones_is_followed():
    clean = np.tile(np.linspace(20, 235, 192), (192, 1))
    image = noisy(clean, 12 - 9 * np.abs(clean - 128) / 108)
    levels, sigmas = np.transpose(fastlr.estimate_noise(image).channels[0].curve)
    assert sigmas == pytest.approx(12 - 9 * np.abs(levels - 128) / 108, rel=0.2)


@pytest.mark.parametrize("blur", [0.6, 1.0, (0.4, 0.9)])
def test_correlated_noise_is_measured_and_removed(blur):
    clean = scene(160, 160)
    image = noisy(clean, 12, blur=blur)
    noise, grain = fastlr.estimate_noise(image), (image - clean) / 12
    assert noise.sigma == pytest.approx(12, rel=0.15)
    covariance = autocovariance(noise.groups[0].spectra[0])
    assert covariance[7, 8] == pytest.approx(np.mean(grain[:, 1:] * grain[:, :-1]), abs=0.1)
    assert covariance[8, 7] == pytest.approx(np.mean(grain[1:] * grain[:-1]), abs=0.1)
    assert decibels(fastlr.denoise(image), clean) > decibels(fastlr.denoise(image, 12), clean) + 2


def test_colour_blotches_are_removed():
    clean = ndimage.gaussian_filter(colour_photo(), (1, 1, 0))
    blotches = noisy(np.zeros(clean.shape), 6, 1, blur=2.0)
    blotches -= blotches.mean(axis=-1, keepdims=True)
    image = clean + blotches + noisy(np.zeros(clean.shape[:2]), 6, blur=0.7)[..., None]
    error = fastlr.denoise(image, channel_axis=-1) - clean
    assert rms(error - error.mean(axis=-1, keepdims=True)) < 0.75 * rms(blotches)
    assert rms(error) < 0.75 * rms(image - clean)


def test_the_colour_noise_that_jpeg_leaves_is_removed():
    clean, file = colour_photo(), io.BytesIO()
    Image.fromarray(as_bytes(noisy(clean, 15))).save(file, "JPEG", quality=90)
    image = np.asarray(Image.open(file))
    before, after = (
        np.diff(picture - clean, axis=-1)
        for picture in (1.0 * image, 1.0 * fastlr.denoise(image, channel_axis=-1))
    )
    assert rms(after) < 0.9 * rms(before)


def test_colours_help_each_other_even_beside_a_constant_channel():
    clean = np.dstack([colour_photo(), np.full((128, 128), 255.0)])
    image = noisy(clean, np.array([30, 15, 20, 0]))
    noise = fastlr.estimate_noise(image, channel_axis=-1)
    assert noise.sigma == pytest.approx((30, 15, 20, 0), rel=0.07)
    result = fastlr.denoise(image, channel_axis=-1)
    apart = np.dstack([fastlr.denoise(image[..., c]) for c in range(4)])
    assert decibels(result, clean) > decibels(apart, clean) + 1
    assert (result[..., 3] == 255).all()


def test_unrelated_channels_do_not_bleed():
    image = noisy(np.stack([scene(96, 96), photo()[:96, :96], np.full((96, 96), 50.0)]), 10)
    result = fastlr.denoise(image, channel_axis=0)
    assert np.array_equal(result, [fastlr.denoise(plane) for plane in image])


def test_a_model_survives_json_and_pickle_and_repeats_the_result():
    image = as_bytes(salted(noisy(colour_photo(), 20, blur=0.7), 0.02)[0])
    noise = fastlr.estimate_noise(image, channel_axis=-1)
    stored = fastlr.NoiseModel.from_dict(json.loads(json.dumps(noise.to_dict())))
    assert stored == noise == pickle.loads(pickle.dumps(noise))
    assert "correlated" in str(noise)
    assert "salt and pepper" in str(noise)
    blind = fastlr.denoise(image, channel_axis=-1)
    assert np.array_equal(fastlr.denoise(image, stored, channel_axis=-1), blind)
    with pytest.raises(ValueError, match="3 channels"):
        fastlr.denoise(image[..., 0], noise)
    with pytest.raises(ValueError, match="to_dict"):
        fastlr.NoiseModel.from_dict({"sigma": 3})


def test_an_edited_model_is_read_rightly_or_refused():
    model = fastlr.estimate_noise(noisy(scene(), 10))
    stored = json.loads(json.dumps(model.to_dict()), parse_int=float)
    assert fastlr.NoiseModel.from_dict(stored).groups[0].channels == (0,)
    fastlr.denoise(scene(), fastlr.NoiseModel.from_dict(stored), preset="fast")
    for change, message in (({"groups": []}, "each of its channels"), ({"sigma": 3}, "edit both")):
        with pytest.raises(ValueError, match=message):
            fastlr.NoiseModel.from_dict(stored | change)


@pytest.mark.parametrize("usual", [(0, 200), (40, 41), (-1e6, 1e6), (5, 5)])
def test_a_broken_line_interpolates(usual):
    rng = np.random.default_rng(0)
    knots, heights = np.cumsum(rng.random((2, 256)) + 0.1, axis=1)
    values = np.append(rng.uniform(knots[0], knots[-1], 999), knots).astype(np.float32)
    result = BrokenLine(knots, heights, usual)(values)
    np.testing.assert_allclose(result, np.interp(values, knots, heights), rtol=1e-5)
