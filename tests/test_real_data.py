"""The call with no options, on what real files hold besides textbook noise."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import data

import fastlr
from fastlr.noise.impulses.outliers import WINGS
from fastlr.noise.impulses.spots import Spots, find_spots
from tests.scenes import as_bytes, colour_photo, decibels, noisy, photo, rms

CLEAN = photo()
ROWS, COLUMNS = np.indices(CLEAN.shape)


def gain(before, after, clean, where=...):
    return decibels(after[where], clean[where]) - decibels(before[where], clean[where])


def as_jpeg(image, quality):
    file = io.BytesIO()
    Image.fromarray(as_bytes(image)).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("quality", [75, 95])
def test_a_cameras_compressed_noise_is_found(quality):
    clean = ndimage.zoom(ndimage.gaussian_filter(colour_photo(), (0.7, 0.7, 0)), (2, 2, 1))
    grain = noisy(np.zeros(clean.shape[:2]), 4, blur=0.8)[..., None]
    image = as_jpeg(noisy(clean, 2.5, 1, blur=2.5) + grain, quality)
    assert np.mean(fastlr.estimate_noise(image, channel_axis=-1).sigma) == pytest.approx(
        4.7, rel=0.3
    )
    assert gain(image, fastlr.denoise(image, channel_axis=-1), clean) > 1.5


@pytest.mark.parametrize("seed", range(8))
def test_noise_never_exceeds_the_range_and_highlights_keep_their_colour(seed):
    rng = np.random.default_rng(seed)
    clean = colour_photo() * rng.uniform(1.5, 4)
    image = as_jpeg(noisy(clean, rng.uniform(2, 12), seed, blur=0.7), 92)
    model = fastlr.estimate_noise(image, channel_axis=-1)
    assert max(channel.sigma_at(level) for channel in model.channels for level in range(256)) < 40
    result = fastlr.denoise(image, model, channel_axis=-1)
    is_white = (clean > 300).all(axis=-1) & (image > 250).all(axis=-1)
    white = result[is_white]
    assert np.ptp(white.mean(axis=0) - image[is_white].mean(axis=0)) < 2
    assert white.mean() > 252
    assert np.quantile(np.ptp(white, axis=-1), 0.99) < 15


@pytest.mark.parametrize("fill", [-9999, 1e9, np.finfo("f4").min])
@pytest.mark.parametrize("sigma", [None, 0.05])
def test_an_undeclared_fill_value_stays_and_changes_nothing_else(fill, sigma):
    clean = CLEAN / 255
    image = noisy(clean, 0.05).astype(np.float32)
    is_filled = ROWS + COLUMNS < 30
    result = fastlr.denoise(np.where(is_filled, np.float32(fill), image), sigma)
    assert (result[is_filled] == np.float32(fill)).all()
    assert gain(fastlr.denoise(image, sigma), result, clean, ~is_filled) > -0.1


def test_flags_between_a_detectors_modules_stay_among_counts():
    clean = 2 + CLEAN / 20
    is_gap = (COLUMNS % 64 < 3) | (ROWS % 100 < 5)
    counts = np.where(is_gap, -1, np.random.default_rng(0).poisson(clean))
    result = fastlr.denoise(counts, dtype=np.float32)
    assert (result[is_gap] == -1).all()
    assert gain(counts, result, clean, ~is_gap) > 8


@pytest.mark.parametrize(("factor", "pedestal"), [(1, 500), (-1, 0), (-2.5, 70)])
@pytest.mark.parametrize("photons", [0.5, 8, 200])
def test_counts_are_denoised_alike_whatever_their_sign_and_pedestal(factor, pedestal, photons):
    clean = CLEAN * photons / 255
    counts = np.random.default_rng(0).poisson(clean).astype(float)
    changed = (fastlr.denoise(factor * counts + pedestal) - pedestal) / factor
    assert abs(gain(fastlr.denoise(counts), changed, clean)) < 0.1


def test_noise_that_rises_towards_the_corners_is_followed():
    radius = np.hypot(ROWS - 96, COLUMNS - 96) / 96
    sigmas = 6 * (1 + 1.2 * radius**2)
    image = noisy(CLEAN, sigmas)
    assert "varies across the frame" in str(fastlr.estimate_noise(image))
    result, knowing = fastlr.denoise(image), fastlr.denoise(image, sigmas)
    assert min(gain(knowing, result, CLEAN, part) for part in (radius < 0.4, radius > 1.1)) > -0.5


@pytest.mark.parametrize(
    "sigmas",
    [
        np.where(COLUMNS < 80, 3.0, 40),
        np.where(ROWS < 110, 18.0, 9),
        np.where(COLUMNS < 96, 15, 30) * np.where(ROWS < 96, 1, 2.0),
    ],
)
def test_noise_that_steps_between_panels_is_followed(sigmas):
    image = noisy(CLEAN, sigmas)
    assert gain(fastlr.denoise(image, sigmas), fastlr.denoise(image), CLEAN) > -0.7


@pytest.mark.parametrize("texture", [data.grass, data.gravel])
def test_a_horizon_above_texture_is_no_step_in_the_noise(texture):
    image = noisy(np.where(ROWS < 90, 180, texture()[:192, :192]), 5)
    assert np.ptp(fastlr.estimate_noise(image).channels[0].field or [1]) < 0.3


@pytest.mark.parametrize("period", [2.7, 3.3, 7])
@pytest.mark.parametrize("contrast", [12, 200])
def test_a_fine_lattice_is_not_noise(period, contrast):
    angles = np.reshape([0.2, 1.25], (2, 1, 1))
    waves = np.cos(2 * np.pi * (COLUMNS * np.cos(angles) + ROWS * np.sin(angles)) / period)
    model = fastlr.estimate_noise(noisy(contrast * waves.sum(axis=0), 10))
    assert model.sigma == pytest.approx(10, rel=0.12)


@pytest.mark.parametrize("sigma", [2, 4])
def test_faint_noise_on_a_sharp_photograph_shows_in_its_colour(sigma):
    clean = 30 + data.gravel()[:256, :256, None] * np.array([0.8, 0.7, 0.5])
    model = fastlr.estimate_noise(as_bytes(noisy(clean, sigma)), channel_axis=-1)
    assert model.sigma == pytest.approx((sigma,) * 3, rel=0.3)


@pytest.mark.parametrize("seed", range(6))
def test_even_noise_gets_no_curve_field_or_spectrum(seed):
    model = fastlr.estimate_noise(noisy(np.rot90(CLEAN, seed), 10 + 6 * seed, seed))
    assert (model.channels[0].curve, model.channels[0].field, model.groups[0].spectra) == ((),) * 3


def test_speckle_is_removed_in_dark_and_bright_alike():
    clean = CLEAN + 10
    image = clean * np.random.default_rng(0).gamma(10, 0.1, clean.shape)
    result = fastlr.denoise(image)
    assert min(gain(image, result, clean, part) for part in (clean < 70, clean > 150)) > 4


def page(text):
    image = Image.new("L", (240, 160), 235)
    for row in range(11):
        ImageDraw.Draw(image).text((4, 3 + 14 * row), text, 20, ImageFont.load_default(11))
    return np.asarray(image, float)


@pytest.mark.parametrize("sigma", [0, 4, 12])
def test_decimal_points_are_signal(sigma):
    clean = page("Take 0.5 mg, or 1.25 ml. Lot no. 7.3.90 e.g.")
    is_dot = (clean < 150) & (ndimage.uniform_filter(1.0 * (clean < 200), 3) < 0.25)
    assert np.count_nonzero(is_dot) > 30
    result = fastlr.denoise(as_bytes(noisy(clean, sigma)))
    assert np.mean((235 - result[is_dot]) > (235 - clean[is_dot]) / 2) > 0.95


@pytest.mark.parametrize("sigma", [3, 5, 8])
def test_the_density_of_small_text_is_no_law_by_level(sigma):
    clean = page("abdegh.kmnrstw 0123456789. abdeghk.mnrstw 012")
    image = as_bytes(noisy(clean, sigma))
    model = fastlr.estimate_noise(image)
    assert not model.channels[0].curve
    assert not fastlr.find_impulses(image, model).any()
    assert gain(fastlr.denoise(image, sigma), fastlr.denoise(image, model), clean) > -0.5


@pytest.mark.parametrize(("cells", "kinds"), [(20, 20), (300, 300), (300, 5), (2000, 2000)])
@pytest.mark.parametrize("is_parted", [False, True])
def test_labels_come_back_exactly(cells, kinds, is_parted):
    rng = np.random.default_rng(cells)
    nearest = KDTree(rng.random((cells, 2)) * 192).query(np.dstack([ROWS, COLUMNS]))[1]
    labels = (nearest % kinds + is_parted).astype(np.uint16)
    labels[is_parted & (ndimage.maximum_filter(nearest, 2) != nearest)] = 0
    np.testing.assert_array_equal(fastlr.denoise(labels), labels)


def test_a_clean_textured_photograph_is_left_alone():
    clean = data.stereo_motorcycle()[1][200:456, 100:356]
    for image in (clean, as_jpeg(clean, 85)):
        assert decibels(fastlr.denoise(image, channel_axis=-1), 1.0 * image) > 40


def test_gamma_spots_go_and_stars_among_hot_pixels_stay():
    rng = np.random.default_rng(0)
    ground = 1000 + 300 * np.tanh((COLUMNS - 96) / 8)
    hot = (rng.random(ground.shape) < 0.004) * rng.uniform(200, 3000, ground.shape)
    spots, stars = np.zeros((2, *ground.shape))
    for row, column in np.ndindex(4, 4):
        top, left = 20 + 45 * row, 15 + 47 * column
        spots[top : top + 2 + row % 2, left : left + 3] = rng.uniform(300, 2000, (2 + row % 2, 3))
        stars += 600 * np.exp(-((ROWS - top - 20.3) ** 2 + (COLUMNS - left - 9.6) ** 2) / 2.5)
    result = fastlr.denoise(noisy(ground + hot + spots + stars, 15)) - ground
    assert result[spots > 0].max() < 60
    assert result[stars > 20].sum() == pytest.approx(stars[stars > 20].sum(), rel=0.03)


def sources(widths, rng):
    """Gaussians of these widths at half height, on a grid of 12×12."""
    places = np.mgrid[8:192:16, 8:192:16].reshape(2, -1).T + rng.uniform(-0.5, 0.5, (144, 2))
    return np.array([
        rng.uniform(40, 90) * 0.5 ** (4 * ((ROWS - y) ** 2 + (COLUMNS - x) ** 2) / width**2)
        for (y, x), width in zip(places, widths, strict=True)
    ])  # fmt: skip


def share_taken_for_spots(each):
    """Of each source's light, in a picture that is known to have radiation."""
    image = noisy(each.sum(axis=0), 1).astype(np.float32)
    found = find_spots(image, WINGS, Spots.of(image).limit(WINGS), np.zeros(image.shape, bool))
    return each[:, found].sum(axis=1) / each.sum(axis=(1, 2))


def test_spots_that_come_in_every_width_go_up_to_that_of_a_star():
    rng = np.random.default_rng(0)
    widths = np.sqrt(-4 / np.log2(np.linspace(0.12, 0.8, 144)))
    taken = share_taken_for_spots(sources(widths, rng))
    assert np.mean(taken[(widths > 1.7) & (widths < 2.2)] > 0.95) > 0.9
    assert taken[widths > 2.6].max() < 0.01


@pytest.mark.parametrize("width", [2, 2.5])
def test_a_few_stars_of_one_width_stay_among_many_cosmic_rays(width):
    rng = np.random.default_rng(0)
    is_star = np.arange(144) % 12 == 5
    taken = share_taken_for_spots(
        sources(np.where(is_star, width, rng.uniform(1.1, 1.6, 144)), rng)
    )
    assert taken[is_star].max() < 0.01
    assert np.mean(taken[~is_star] > 0.5) > 0.9


def test_crowded_cold_pixels_leave_no_pits():
    rng = np.random.default_rng(0)
    is_cold = rng.random((320, 320)) < 0.04
    image = noisy(-1.0 * is_cold * rng.uniform(2, 7, is_cold.shape), 1)
    result = fastlr.denoise(image)
    assert np.min(result - ndimage.median_filter(result, 5)) > -0.7


def test_a_given_sigma_takes_no_ordinary_value_for_an_impulse_or_a_border():
    image = noisy(CLEAN, 2)
    image[60:66, 60:66], image[10::17, 10::17] = 100, 255 - CLEAN[10::17, 10::17]
    image = image.clip(CLEAN.min(), CLEAN.max())
    assert not fastlr.find_impulses(image, 8).any()
    assert (fastlr.denoise(image, 30)[60:66, 60:66] != 100).all()
    image[100, 100] = 3000
    assert np.argwhere(fastlr.find_impulses(image, 8)).tolist() == [[100, 100]]


def test_denoise_is_a_sound_prior_for_deblurring():
    """Half-quadratic splitting, with plain calls and a falling sigma."""
    clean = CLEAN[:128, :128] / 255
    impulse = np.zeros(clean.shape)
    impulse[0, 0] = 1
    blur = np.fft.rfft2(ndimage.gaussian_filter(impulse, 1.5, mode="wrap")).real
    estimate = image = noisy(np.fft.irfft2(blur * np.fft.rfft2(clean)), 0.005)
    for sigma in np.geomspace(0.15, 0.01, 12):
        pull = 0.25 * (0.005 / sigma) ** 2
        spectrum = (blur * np.fft.rfft2(image) + pull * np.fft.rfft2(estimate)) / (blur**2 + pull)
        estimate = fastlr.denoise(np.fft.irfft2(spectrum), sigma)
    assert rms(estimate - clean) < 0.7 * rms(image - clean)


def test_smooth_colour_noise_goes_at_half_resolution_as_well_as_at_full(monkeypatch):
    clean = colour_photo()
    image = noisy(clean, 5, 1, blur=2.5) + noisy(np.zeros(clean.shape[:2]), 6, blur=0.7)[..., None]
    model = fastlr.estimate_noise(image, channel_axis=-1)
    quick = fastlr.denoise(image, model, channel_axis=-1)
    monkeypatch.setattr("fastlr.pipeline.colour.has_smooth_colour_noise", lambda scene: False)
    full = fastlr.denoise(image, model, channel_axis=-1)
    assert not np.array_equal(quick, full)
    assert gain(full, quick, clean) > -0.2


def test_a_soft_colour_picture_under_white_noise_keeps_its_colours():
    clean = ndimage.gaussian_filter(colour_photo(), (3, 3, 0))
    image = noisy(clean, 20)
    result = fastlr.denoise(image, 20, channel_axis=-1)
    assert result.mean(axis=(0, 1)) == pytest.approx(image.mean(axis=(0, 1)), abs=0.3)
    assert gain(image, result, clean) > 15


@pytest.mark.parametrize("period", [2, 3, 4, 5])
def test_a_sharp_grid_keeps_its_contrast(period):
    is_line = (ROWS % period == 0) | (COLUMNS % period == 0)
    clean = 40 + 170.0 * is_line
    result = fastlr.denoise(noisy(clean, 4), 4)
    assert result[is_line].mean() - result[~is_line].mean() == pytest.approx(170, abs=2)
    assert rms(result - clean) < 4


def test_a_few_holes_in_a_cameras_picture_are_filled_in_colour():
    clean = ndimage.gaussian_filter(colour_photo(), (1.5, 1.5, 0))
    image = noisy(clean, 3, 1, blur=2.5) + noisy(np.zeros(clean.shape[:2]), 5, blur=0.7)[..., None]
    mask = np.zeros(image.shape, bool)
    mask[40:42, 50:52] = mask[90, 20, 1] = True
    result = fastlr.denoise(np.where(mask, 5000, image), channel_axis=-1, mask=mask)
    assert rms((result - clean)[mask]) < 10
