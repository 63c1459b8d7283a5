"""The call with no options, on stars, sparse light and other pictures that mislead an estimate."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

import fastlr
from fastlr.transforms.mosaic import planes_of
from tests.scenes import as_bytes, colour_photo, noisy, photo, rms
from tests.test_real_data import COLUMNS, ROWS, page


def points(rng, count, width, heights):
    rows, columns = np.exp(
        -0.5 * ((np.arange(192) - rng.uniform(8, 184, (2, count, 1))) / width) ** 2
    )
    return (rows * np.reshape(heights, (-1, 1))).T @ columns


@pytest.mark.parametrize("width", [1.0, 1.5, 2.0])
def test_bright_stars_survive_hot_pixels_elsewhere(width):
    rng = np.random.default_rng(4)
    stars = points(rng, 30, width, np.geomspace(40, 4000, 30))
    hot = (rng.random(stars.shape) < 0.002) * (stars < 1) * rng.uniform(150, 4000, stars.shape)
    result = fastlr.denoise(rng.poisson(stars + 120) + hot) - 120
    assert np.abs(result - stars)[stars > 200].max() < 0.06 * stars.max()


def test_a_crowded_star_field_is_not_taken_for_noise():
    rng = np.random.default_rng(5)
    clean = 80 + points(rng, 2500, 0.9, 120 * (1 + rng.pareto(1.2, 2500).clip(0, 500)))
    image = noisy(rng.poisson(clean), 3)
    assert rms(fastlr.denoise(image) - clean) < 1.02 * rms(image - clean)


@pytest.mark.parametrize("background", [0.03, 0.2, 0.7])
def test_a_photomultipliers_zeros_are_neither_pepper_nor_clipping(background):
    rng = np.random.default_rng(6)
    light = background + 2 * ndimage.gaussian_filter(
        1.0 * (np.hypot(ROWS - 70, COLUMNS - 90) < 35), 2
    )
    image = as_bytes(rng.gamma(5 * rng.poisson(light), 3))
    result = fastlr.denoise(image, dtype=float)
    assert result.mean() == pytest.approx(image.mean(), rel=0.01)
    assert rms(result - 15 * light) < 0.25 * rms(image - 15 * light)


def mosaic():
    colour = (ROWS % 2 + COLUMNS % 2)[:128, :128, None]
    clean = np.take_along_axis(colour_photo() * [1.5, 4, 0.8], colour, -1)[..., 0]
    return clean, noisy(np.random.default_rng(7).poisson(clean), 3)


@pytest.mark.parametrize("part", [np.s_[:], np.s_[1:], np.s_[:, 1:], np.s_[1:-2, 1:]])
def test_a_colour_mosaic_in_one_plane_gains_more_than_its_four_planes(part):
    clean, image = (each[part] for each in mosaic())
    apart = fastlr.denoise(planes_of(image), channel_axis=0) - planes_of(clean)
    assert rms(fastlr.denoise(image) - clean) < 0.95 * min(rms(apart), rms(image - clean))


@pytest.mark.parametrize("options", [{}, {"method": "wnnm"}, {"preset": "paper"}])
def test_a_mosaics_hot_pixels_and_holes_are_filled_in_their_own_colour(options):
    clean, image = (each[:64, :64] for each in mosaic())
    is_hot, is_hole = np.zeros((2, 64, 64), bool)
    is_hot[5::17, 8::19] = is_hole[40:43, 20:23] = True
    error = fastlr.denoise(image + 3000 * is_hot, mask=is_hole, **options) - clean
    assert rms(error[is_hot | is_hole]) < 0.3 * clean.mean()  # the colours differ by 1.3


@pytest.mark.parametrize("sigma", [6, 20])
def test_a_page_whose_paper_is_clipped_is_cleaned(sigma):
    clean = (page("Dose: 12.5 ml at 08.30, then 7.5 ml at 20.15") - 20) * 255 / 215
    image = as_bytes(noisy(clean, sigma))
    assert rms(fastlr.denoise(image) - clean) < 0.9 * rms(image - clean)


def test_the_points_of_burnt_in_text_stay():
    ink = np.zeros(ROWS.shape, bool)
    ink[:30] = page("0.5 um  1.25 s  3.7 kV  2.0 nA")[:30, :192] < 130
    image = np.where(ink, 255, as_bytes(noisy(photo() / 2 + 30, 10)))
    assert (fastlr.denoise(image)[ink] > 200).all()


def test_labels_of_small_objects_come_back_exactly():
    field = ndimage.gaussian_filter(noisy(np.zeros(ROWS.shape), 1), 1.3)
    labels = ndimage.label(field > 0.2)[0].astype(np.uint16)
    np.testing.assert_array_equal(fastlr.denoise(labels), labels)


def test_a_step_in_a_sigma_map_adds_no_error_on_its_quiet_side():
    sigmas = np.where(COLUMNS < 96, 2.0, 40.0)
    error = fastlr.denoise(noisy(photo(), sigmas), sigmas) - photo()
    assert rms(error[:, 94:96]) < 1.1 * 2


def demosaiced(is_toned):
    """A dim scene through a sensor, demosaicing and a colour matrix, with and without noise."""
    subject = (colour_photo() + 2 * colour_photo().mean(axis=-1, keepdims=True)) / 3
    light = (ndimage.zoom(subject, (2, 2, 1), order=1) / 255) ** 2.2 * 60 + 4
    sites = (np.indices((256, 256)) % 2).sum(axis=0)[..., None] == np.arange(3)
    pair = light, noisy(np.random.default_rng(8).poisson(light), 3)
    tent = np.outer([1, 2, 1], [1, 2, 1])[..., None] / np.float64(4)
    colours = (ndimage.convolve(each * sites, tent, mode="mirror") / [1, 2, 1] for each in pair)
    colours = (1.5 * each - 0.5 * each.mean(axis=-1, keepdims=True) for each in colours)
    return [255 * (each.clip(0) / 80) ** (1 / 2.2) if is_toned else each for each in colours]


def test_a_tone_curve_does_not_leave_a_noisy_photograph_darker():
    clean, image = demosaiced(is_toned=True)
    result = fastlr.denoise(as_bytes(image), channel_axis=-1)
    assert abs(np.mean(result - clean)) < 0.6 * abs(np.mean(image - clean))


def test_unlike_colours_of_an_interpolated_mosaic_stay_together():
    light = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(128, 128, 3)), (4, 4, 0))
    sites = (np.indices((128, 128)) % 2).sum(axis=0)[..., None] == np.arange(3)
    tent = np.outer([1, 2, 1], [1, 2, 1])[..., None] / np.float64(4)
    image = ndimage.convolve(noisy(500 * light, 10) * sites, tent, mode="mirror") / [1, 2, 1]
    model = fastlr.estimate_noise(image, channel_axis=-1)
    assert [group.channels for group in model.groups] == [(0, 1, 2)]
    assert min(model.sigma) > 4


def test_linear_colours_keep_their_means():
    image = demosaiced(is_toned=False)[1]
    result = fastlr.denoise(image, channel_axis=-1)
    np.testing.assert_allclose(result.mean(axis=(0, 1)), image.mean(axis=(0, 1)), rtol=0.003)


@pytest.mark.parametrize("photons", [0.03, 0.1])
@pytest.mark.parametrize("seed", range(4))
def test_sparse_counts_keep_their_flux(photons, seed):
    counts = np.random.default_rng(seed).poisson(photons, (256, 256)).astype(np.uint16)
    assert fastlr.estimate_noise(counts).impulse_density == 0
    result = fastlr.denoise(counts, preset="fast", dtype=np.float32)
    assert result.mean() == pytest.approx(counts.mean(), rel=0.03)


def test_a_dim_mosaic_keeps_its_colour():
    light = np.tile([[0.5, 1], [1, 0.65]], (96, 96)) * (0.1 + photo()[:192, :192] / 255) * 8
    result = fastlr.denoise(np.random.default_rng(0).poisson(light).astype(float))
    for y, x in np.ndindex(2, 2):
        assert result[y::2, x::2].mean() == pytest.approx(light[y::2, x::2].mean(), rel=0.03)


@pytest.mark.parametrize("start", [0, 1])
def test_a_dim_red_mosaic_is_found_though_its_diagonals_are_equal(start):
    light = np.tile([[3.0, 2], [2, 1]], (128, 128))[start:, start:]
    image = noisy(np.random.default_rng(0).poisson(light), 4)
    assert fastlr.estimate_noise(image).channels[0].is_mosaic


def test_skewed_noise_and_alternating_rows_are_no_mosaic():
    image = (
        np.random.default_rng(0).exponential(1, (256, 256)) + 0.4 * (np.arange(256) % 2)[:, None]
    )
    assert not fastlr.estimate_noise(image).channels[0].is_mosaic


def test_burnt_out_colours_stay_and_do_not_spoil_a_mosaic():
    light = ndimage.gaussian_filter(mosaic()[0].reshape(64, 2, 64, 2), (1, 0, 1, 0)) ** 2 / 130
    light = light.reshape(128, 128)
    clean, image = light.clip(0, 600), np.random.default_rng(1).poisson(light).clip(0, 600)
    found = fastlr.estimate_noise(image).channels[0]
    known = replace(found, gain=1.0, curve=((1.0, 1.0), (600.0, 600**0.5)), fill_values=(600.0,))
    result = fastlr.denoise(image, replace(fastlr.estimate_noise(image), channels=(known,)))
    assert (result[image == 600] == 600).all()
    assert rms(np.sqrt(result.clip(0)) - np.sqrt(clean)) < rms(np.sqrt(image) - np.sqrt(clean))


def small_print(size):
    paper, rng = Image.new("L", (192, 192), 230), np.random.default_rng(size)
    for top in range(0, 192, size + 1):
        line = "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz  ."), 70))
        ImageDraw.Draw(paper).text((0, top), line, 20, ImageFont.load_default(size))
    return np.asarray(paper, float)


@pytest.mark.parametrize("turns", [0, 1])
@pytest.mark.parametrize(("size", "sigma"), [(8, 1), (8, 8), (10, 3), (14, 2)])
def test_small_print_is_not_taken_for_noise(size, sigma, turns):
    clean = np.rot90(small_print(size), turns)
    image = noisy(clean, sigma)
    assert fastlr.estimate_noise(image).sigma == pytest.approx(sigma, rel=0.5)
    assert rms(fastlr.denoise(image) - clean) < sigma


@pytest.mark.parametrize("rows", [2, 3, 5])
def test_a_textured_strip_gets_no_worse(rows):
    clean = np.hstack(np.split(photo()[: 4 * rows], 4))
    assert rms(fastlr.denoise(noisy(clean, 3), 3) - clean) < 3


def dim_cells(photons, side=192):
    light = 0.15 + (ndimage.gaussian_filter(noisy(np.zeros((side, side)), 1), 5) > 0.04)
    return ndimage.gaussian_filter(light * (photons / light.mean()), 1.2)


@pytest.mark.parametrize("photons", [0.02, 0.2, 0.7, 2])
def test_flat_fielded_counts_keep_their_light(photons):
    clean, rng = dim_cells(photons), np.random.default_rng(0)
    image = rng.poisson(clean) * rng.normal(1, 0.03, clean.shape)
    result = fastlr.denoise(image)
    assert result.mean() == pytest.approx(image.mean(), rel=0.03)
    assert rms(result - clean) < 0.4 * rms(image - clean)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("photons", [0.03, 0.1, 0.4])
def test_an_emccds_sparse_photons_are_no_impulses(photons, sign):
    rng = np.random.default_rng(0)
    image = sign * (rng.gamma(rng.poisson(dim_cells(photons)), 30) + rng.normal(0, 3, (192, 192)))
    assert fastlr.denoise(image + 100).mean() - 100 == pytest.approx(image.mean(), rel=0.05)


def test_a_dark_frames_even_hot_pixels_are_no_photons():
    rng = np.random.default_rng(0)
    image = rng.normal(100, 3, (192, 192)) + (rng.random((192, 192)) < 0.01) * rng.uniform(50, 900)
    assert fastlr.denoise(image).max() < 110


def test_a_code_of_few_and_many_photons_is_cleaned_at_both_levels():
    rng = np.random.default_rng(0)
    clean = 2 + 98.0 * rng.integers(2, size=(48, 48)).repeat(4, 0).repeat(4, 1)
    image = rng.normal(rng.poisson(clean), 0.5)
    assert rms(fastlr.denoise(image) - clean) < 0.7 * rms(image - clean)
