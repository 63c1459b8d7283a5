"""PSNR, SSIM and added noise."""

import numpy as np
import pytest
from skimage.metrics import structural_similarity

import fastlr
from tests.scenes import colour_photo, noisy


def test_psnr_does_not_wrap_and_knows_its_peak():
    black, grey = np.zeros((8, 8), np.uint8), np.full((8, 8), 20, np.uint8)
    for pair in ((black, grey), (grey, black), (black / 255, grey / 255)):
        assert fastlr.psnr(*pair) == pytest.approx(22.11, abs=0.005)
    assert fastlr.psnr(grey, grey) == np.inf
    assert fastlr.psnr(grey * 1.0, black, data_range=255) == pytest.approx(22.11, abs=0.005)


def test_ssim_matches_scikit_image():
    clean, options = colour_photo(), {"data_range": 255, "channel_axis": -1}
    image = noisy(clean, 20)
    expected = structural_similarity(
        clean, image, gaussian_weights=True, use_sample_covariance=False, **options
    )
    assert fastlr.ssim(clean, image, **options) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("metric", [fastlr.psnr, fastlr.ssim])
def test_metrics_refuse_to_guess(metric):
    image = np.full((16, 16), 100.0)
    with pytest.raises(ValueError, match="data_range"):
        metric(image, image)
    with pytest.raises(ValueError, match="one shape"):
        metric(image, image[1:], data_range=255)
    with pytest.raises(ValueError, match="NaN"):
        metric(image, image * np.nan, data_range=255)


def test_added_noise_has_the_stated_size():
    grey = np.full((512, 512), 128, np.uint8)
    assert (fastlr.add_noise(grey, 0, 1.0, rng=0) != 128).all()
    salted = fastlr.add_noise(grey, 0, 0.3, rng=0)
    assert [(salted == value).mean() for value in (0, 255)] == pytest.approx([0.15] * 2, abs=0.0025)
    image = fastlr.add_noise(grey, 25.5, rng=0)
    assert image.dtype == np.uint8
    assert image.std() == pytest.approx(25.5, rel=0.01)
    assert np.array_equal(image, fastlr.add_noise(grey, 25.5, rng=0))


def test_floats_are_not_clipped_and_impulses_need_a_range():
    image = np.full((64, 64), 250.0, np.float32)
    assert fastlr.add_noise(image, 20, rng=0).max() > 255
    assert set(np.unique(fastlr.add_noise(image, 0, 0.5, data_range=300))) == {0, 250, 300}
    with pytest.raises(ValueError, match="data_range"):
        fastlr.add_noise(image, 20, 0.1)
    with pytest.raises(ValueError, match="from 0 to 1"):
        fastlr.add_noise(image, 20, 30, data_range=255)


@pytest.mark.parametrize("metric", [fastlr.psnr, fastlr.ssim])
@pytest.mark.parametrize("junk", [np.nan, -9999])
@pytest.mark.parametrize("masked", [0, 1])
def test_masked_pixels_are_left_out(metric, junk, masked):
    pair = list(np.random.default_rng(0).random((2, 40, 40)))
    expected = metric(pair[0][10:], pair[1][10:])
    pair[masked][:10] = junk
    pair[masked] = np.ma.masked_array(pair[masked], np.indices((40, 40))[0] < 10)
    assert metric(*pair) == pytest.approx(expected)
    with pytest.raises(ValueError, match="masked"):
        metric(pair[0][:10], pair[1][:10])
