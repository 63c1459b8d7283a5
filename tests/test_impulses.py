"""Impulses of every kind, and the signal that looks like them."""

import numpy as np
import pytest
from scipy import ndimage

import fastlr
from fastlr.kernels.filters.scans import mark_rough, mark_summits
from fastlr.transforms.neighbourhoods import framed, median_of_nine, windows_at
from tests.scenes import as_bytes, decibels, noisy, photo, rms, salted, scene


@pytest.mark.parametrize("density", [0.002, 0.05, 0.3, 0.8])
@pytest.mark.parametrize("sigma", [0, 10])
def test_salt_and_pepper_is_found_exactly(density, sigma):
    image, truth = salted(noisy(scene(128, 128), sigma), density)
    assert np.count_nonzero(fastlr.find_impulses(image) != truth) <= 0.002 * truth.sum()


@pytest.mark.parametrize("density", [0.2, 0.5, 0.7])
@pytest.mark.parametrize("white", [0, 255], ids=["pepper", "both"])
def test_pepper_below_all_other_values_is_not_taken_for_darkness(density, white):
    image, truth = salted(
        noisy(photo() * 0.8 + 50, 10), density * (1 if white else 0.7), white=white
    )
    assert fastlr.find_impulses(image)[truth].mean() > 0.99


@pytest.mark.parametrize("white", [4095, 16383])
def test_salt_in_fewer_bits_than_the_dtype_has(white):
    clean = scene() * white / 255
    image, truth = salted(noisy(clean, white / 40).astype(np.uint16), 0.1, white=white)
    assert np.array_equal(fastlr.find_impulses(image), truth)
    assert rms(fastlr.denoise(image) - clean) < white / 60


def test_black_bars_are_not_pepper():
    image = as_bytes(noisy(scene(128, 128), 15))
    image[:36] = image[-36:] = 0
    image = salted(image, 0.2)[0]
    noise, bars = fastlr.estimate_noise(image), np.r_[:36, -36:0]
    assert noise.impulse_density == pytest.approx(0.2, abs=0.03)
    assert noise.sigma == pytest.approx(15, rel=0.15)
    assert fastlr.find_impulses(image)[bars][image[bars] == 0].mean() < 0.005
    assert fastlr.denoise(image)[bars].mean() < 0.5


@pytest.mark.parametrize("density", [0, 0.02, 0.2])
def test_text_and_highlights_are_not_impulses(density):
    image, ink = as_bytes(noisy(scene(128, 128), 8)), np.zeros((128, 128), bool)
    ink[100, 10:60] = ink[70:120, 20] = ink[np.arange(70, 110), np.arange(25, 65)] = True
    image[ink], image[5:17, 90:102] = 0, 255
    ink[5:17, 90:102] = True
    image, truth = salted(image, density)
    found = fastlr.find_impulses(image)
    assert found[ink & ~truth].mean() <= density / 2 + 0.02 * (density > 0)
    assert np.count_nonzero((found != truth) & ~ink) <= 0.03 * truth.sum()


def test_salt_and_pepper_among_clipped_noise_leaves_the_shadows_right():
    clean = np.repeat([[12, 128]], 64, axis=1).repeat(128, axis=0)
    result = fastlr.denoise(as_bytes(salted(noisy(clean, 25), 0.3)[0]))
    assert result[:, :60].mean() == pytest.approx(12, abs=2)


def test_impulses_false_keeps_them():
    image, truth = salted(noisy(scene(), 5), 0.01)
    for sigma in (None, 5, fastlr.estimate_noise(image)):
        assert not fastlr.find_impulses(image, sigma, impulses=False).any()
    assert rms((fastlr.denoise(image, 5, impulses=False) - scene())[truth]) > 60


def test_each_channel_has_its_own_impulses():
    image = noisy(np.dstack([scene()] * 3), 10)
    image[..., 1], truth = salted(image[..., 1], 0.3)
    found = fastlr.find_impulses(image, channel_axis=-1)
    assert np.array_equal(found, np.dstack([truth & False, truth, truth & False]))


@pytest.mark.parametrize(("density", "loss"), [(0.002, 1), (0.1, 3.2), (0.3, 8)])
def test_impulses_of_any_value(density, loss):
    rng = np.random.default_rng(3)
    truth = rng.random(photo().shape) < density
    image = np.where(truth, rng.uniform(0, 255, truth.shape), noisy(photo(), 10))
    knowing = decibels(fastlr.denoise(image, 10, mask=truth, impulses=False), photo())
    assert decibels(fastlr.denoise(image), photo()) > knowing - loss


def test_one_hot_pixel_in_a_large_frame_goes():
    image = noisy(np.full((700, 700), 100.0), 3)
    hot = [(0, 0), (0, 300), (351, 352), (699, 20)]
    image[tuple(np.transpose(hot))] = 900, 150, 4000, 0
    assert np.argwhere(fastlr.find_impulses(image)).tolist() == [list(place) for place in hot]


def star_field(width, height):
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:192, :192]
    centres = np.mgrid[12:192:24, 12:192:24].reshape(2, -1).T + rng.random((64, 2))
    distance = np.min([np.hypot(y - row, x - column) for row, column in centres], axis=0)
    return height * 0.5 ** ((2 * distance / width) ** 2), distance < 2 * width


@pytest.mark.parametrize(("width", "height"), [(2, 15), (2, 1000), (3, 8), (1.3, 100)])
@pytest.mark.parametrize("hot_share", [0, 0.002])
def test_stars_keep_their_flux_and_hot_pixels_go(width, height, hot_share):
    stars, aperture = star_field(width, height)
    rng = np.random.default_rng(1)
    hot = (rng.random(stars.shape) < hot_share) & ~aperture
    image = noisy(stars, 1)
    result = fastlr.denoise(image + hot * rng.uniform(12, 500, hot.shape))
    assert result[aperture].sum() == pytest.approx(image[aperture].sum(), rel=0.03)
    assert np.count_nonzero(result[~aperture] > 3) <= 0.03 * hot.sum()


@pytest.mark.parametrize("height", [6, 30, 1000])
def test_thin_lines_keep_their_flux(height):
    lines, turn = np.zeros((128, 128)), np.linspace(0, 2 * np.pi, 500)
    lines[20, 10:40] = lines[np.arange(50, 110), np.arange(10, 70)] = height
    lines[(40 + 20 * np.sin(turn)).astype(int), (90 + 20 * np.cos(turn)).astype(int)] = height
    image, near = noisy(lines, 1), ndimage.binary_dilation(lines, iterations=2)
    assert fastlr.denoise(image)[near].sum() == pytest.approx(image[near].sum(), rel=0.03)


def test_single_photons_are_not_impulses():
    rng = np.random.default_rng(0)
    photons = rng.poisson(np.repeat([0.03, 1, 6], 48)[:, None], (144, 144))
    image = noisy(rng.gamma(photons * 4.0, 5) + 3, 0.7)
    assert fastlr.estimate_noise(image).impulse_density < 1e-4
    assert fastlr.denoise(image)[:40].mean() == pytest.approx(image[:40].mean(), abs=0.1)


@pytest.mark.parametrize("shape", [(2, 9, 7), (3, 3), (1, 2)])
def test_windows_are_mirrored_at_the_borders(shape):
    places = np.arange(np.prod(shape)).reshape(shape)
    expected = np.lib.stride_tricks.sliding_window_view(
        framed(places, 4, "reflect"), (9, 9), (-2, -1)
    )
    assert np.array_equal(windows_at(shape, places.ravel(), 4), expected.reshape(-1, 9, 9))


def test_scans_match_plain_filters():
    plane = np.random.default_rng(0).standard_normal((30, 41), np.float32)
    assert np.array_equal(median_of_nine(plane), ndimage.median_filter(plane, 3)[1:-1, 1:-1])
    marks = np.zeros(plane.shape, bool)
    mark_rough(plane.ravel(), 41, np.float32(1), marks.ravel())
    assert np.array_equal(marks[1:-1, 1:-1], np.abs(ndimage.laplace(plane))[1:-1, 1:-1] > 4)
    marks = np.zeros(plane.shape, np.int8)
    mark_summits(plane.ravel(), 41, 4, np.float32(0.5), marks.ravel())
    for sign, own in ((1, plane), (-1, -plane)):
        far = np.max([np.roll(own, shift, axis) for shift in (4, -4) for axis in (0, 1)], axis=0)
        expected = (own == ndimage.maximum_filter(own, 3)) & (own > far + 0.5)
        assert np.array_equal(marks[4:-4, 4:-4] == sign, expected[4:-4, 4:-4])
