"""Denoising across frames: what it gains, and what it must leave alone."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

import fastlr
from fastlr.noise.model import ChannelGroup, ChannelNoise
from tests.scenes import as_bytes, decibels, noisy, rms, salted

PICTURE = data.stereo_motorcycle()[0][120:330, 250:470].astype(float)  # never trained on
GREY = PICTURE.mean(axis=2)


def still(frames=8, side=64):
    return np.repeat(GREY[None, :side, :side], frames, axis=0)


def panning(frames=8, side=64, picture=GREY, speed=(1, 3)):
    return np.stack([picture[speed[0] * t :, speed[1] * t :][:side, :side] for t in range(frames)])


def gain(image, clean, sigma=20, **options):
    """Of the default over each frame alone, in dB."""
    joint, alone = (fastlr.denoise(image, sigma, joint_axis=a, **options) for a in ("auto", None))
    return decibels(joint, clean) - decibels(alone, clean)


def blob(row, column, width, side=64):
    y, x = np.mgrid[:side, :side]
    return np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * width**2))


@pytest.mark.parametrize("options", [{}, {"preset": "fast"}, {"method": "bigamp"}], ids=str)
def test_a_moving_scene_gains(options):
    assert gain(noisy(panning(), 20), panning(), **options) > 2


def test_colour_gains():
    clean = panning(picture=PICTURE)
    assert gain(noisy(clean, 20), clean, channel_axis=-1) > 2


@pytest.mark.parametrize(("frames", "least"), [(2, 1), (3, 2), (5, 3)])
def test_even_a_few_frames_gain(frames, least):
    assert gain(noisy(still(frames), 20), still(frames)) > least


@pytest.mark.parametrize(("spacing", "least"), [(1, 2), (2, 0.5), (3, 0), (5, -0.05), (9, -0.05)])
def test_a_volume_gains_as_far_as_its_slices_are_alike(spacing, least):
    field = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(60, 64, 64)), 3)
    clean = 128 + 60 * np.tanh(2 * field / field.std())[::spacing][:12]
    assert gain(noisy(clean, 20), clean) > least


def test_a_long_still_series_comes_close_to_its_denoised_mean():
    image = noisy(still(48), 60)
    best = decibels(fastlr.denoise(image.mean(axis=0), 60 / 48**0.5), still(1))
    assert decibels(fastlr.denoise(image, 60), still(48)) > best - 0.5


def test_a_bleaching_series_of_photon_counts_keeps_each_frames_light():
    clean = still(24) / 20 * np.exp(-np.arange(24) / 20)[:, None, None]
    counts = np.random.default_rng(0).poisson(clean).astype(float)
    result = fastlr.denoise(counts)
    np.testing.assert_allclose(result.mean(axis=(1, 2)), counts.mean(axis=(1, 2)), rtol=0.01)
    assert rms(result - clean) < 0.7 * rms(fastlr.denoise(counts, joint_axis=None) - clean)


@pytest.mark.parametrize("height", [1, 4, 30])
def test_a_few_spots_on_an_empty_field_are_content(height):
    clean = np.repeat([height * (blob(40, 50, 3, 160) + blob(99, 120, 2, 160))], 8, axis=0)
    clean += (height == 1) * ndimage.gaussian_filter(GREY[:160, :160], 1) / 100
    assert gain(noisy(clean, 1), clean, 1) > 3


def test_a_series_with_one_photon_in_twenty_pixels_gains():
    clean = ndimage.gaussian_filter(still(24, 96), (0, 2, 2)) / 2000
    assert gain(np.random.default_rng(0).poisson(clean).astype(float), clean, None) > 1


@pytest.mark.parametrize("photons", [1.2, 1.6])
def test_pixels_without_a_photon_are_no_pepper_in_a_dim_series(photons):
    places = np.random.default_rng(2).uniform(0, 192, (14, 2))
    cells = sum(blob(y, x, 9, 192) > 0.5 for y, x in places)
    clean = 0.2 + photons * ndimage.gaussian_filter(1.0 * cells, 1.3)
    counts = np.random.default_rng(0).poisson([clean] * 8)
    assert fastlr.estimate_noise(counts).impulse_density == 0


def test_unrelated_pictures_are_each_done_alone():
    names = "camera", "coins", "grass", "text", "brick"
    image = noisy(np.stack([getattr(data, name)()[40:168, 100:228] for name in names]), 20)
    assert np.array_equal(fastlr.denoise(image, 20), fastlr.denoise(image, 20, joint_axis=None))


def test_a_cut_leaves_no_ghost():
    other = data.camera()[100:196, 200:296].astype(float)
    image = noisy(np.concatenate([still(5, 96), [other] * 5]), 20)
    result = fastlr.denoise(image, 20)
    ghost = np.linalg.lstsq(
        np.stack([GREY[:96, :96].ravel(), other.ravel(), np.ones(96 * 96)], 1), result[5].ravel()
    )[0][0]
    assert abs(ghost) < 0.01
    assert rms(result[5] - other) < 0.8 * rms(fastlr.denoise(image[5], 20) - other)


@pytest.mark.parametrize(
    ("width", "height", "is_sharp", "resting"),
    [
        *((*size, False, 3) for size in [(2, 4), (4, 3), (1.2, 20), (5, 20)]),
        *((*size, True, 0) for size in [(1.8, 4), (2.6, 3), (4, 2)]),
        (2.6, 3, True, 3),
    ],
)
def test_a_one_frame_transient_stays_in_its_frame(width, height, is_sharp, resting):
    cells = [blob(y, x, width, 96) for y in (16, 48, 80) for x in (16, 48, 80)]
    cells = [1.0 * (cell > 0.5) for cell in cells] if is_sharp else cells
    baseline = np.zeros((14, 96, 96)) + resting * sum(cells)
    clean = baseline.copy()
    clean[3:12] += height * np.array(cells)
    extra = fastlr.denoise(noisy(clean, 1), 1) - baseline
    before, during, after = (
        np.mean([np.sum(extra[first + i] * c) / np.sum(c * c) for i, c in enumerate(cells)])
        for first in (2, 3, 4)
    )
    assert during > 0.85 * height
    assert max(abs(before), abs(after)) < 0.05 * height


@pytest.mark.parametrize("is_sharp", [False, True])
def test_a_moving_spot_stays_and_leaves_no_trail(is_sharp):
    spots = np.stack([blob(32, 5 + 9 * t, 1.5) for t in range(7)])
    spots = (spots > 0.3) if is_sharp else spots
    extra = fastlr.denoise(noisy(still(7) + 150 * spots, 10), 10) - still(7)
    shares = np.einsum("tyx,syx->ts", extra, spots / spots[0].sum()) / 150
    assert np.diag(shares).min() > 0.85 * np.sum(spots[0] ** 2) / spots[0].sum()
    assert np.abs(np.r_[np.diag(shares, 1), np.diag(shares, -1)]).max() < 0.05


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 25), (6, 6), (20, 17)])
@pytest.mark.parametrize("frame", [0, 3])
def test_a_white_spot_in_one_frame_goes(shape, frame):
    image, spot = noisy(still(6), 10), np.s_[frame, 20 : 20 + shape[0], 30 : 30 + shape[1]]
    image[spot] += 400
    found = fastlr.find_impulses(image)
    assert found[spot].all()
    assert found.sum() < 9 * found[spot].size + 20
    assert rms((fastlr.denoise(image) - still(6))[spot]) < 12
    assert fastlr.denoise(image, 10, impulses=False)[spot].mean() > 350


def test_cosmic_rays_leave_a_series_of_dark_frames():
    image, rng = noisy(np.full((5, 96, 96), 100.0), 5), np.random.default_rng(1)
    for frame, rows in zip(image, rng.permutation(np.arange(6, 86, 4)).reshape(5, 4), strict=True):
        for row, (column, length) in zip(rows, rng.integers(3, [80, 15], (4, 2)), strict=True):
            frame[row : row + 3, column : column + length] += rng.uniform(100, 2000)
    assert np.abs(fastlr.denoise(image) - 100).max() < 5


@pytest.mark.parametrize("width", [0.8, 1.2])
def test_blinking_molecules_are_no_impulses(width):
    places = np.random.default_rng(0).uniform(4, 60, (8, 5, 2))
    clean = np.array([sum(40 * blob(y, x, width) for y, x in frame) for frame in places])
    joint, alone = (fastlr.find_impulses(noisy(clean, 1), 1, joint_axis=a) for a in (0, None))
    assert np.array_equal(joint, alone)


def test_a_sharp_cell_that_flashes_is_no_impulse():
    cell = blob(30, 30, 5) > 0.5
    clean = np.zeros((7, 64, 64)) + 3 * cell
    clean[3] += 30 * cell
    assert not fastlr.find_impulses(noisy(clean, 1), 1).any()


def kept_and_leaked(scene, shape, level, stored=np.asarray):
    """The shares of a shape that shows in one frame, in that frame and at most in the others."""
    clean, event = np.stack([scene] * 7), shape * (level - scene)
    clean[3] += event
    extra = fastlr.denoise(stored(noisy(clean, 4))) - scene
    shares = np.einsum("tyx,yx->t", extra, event) / np.sum(event**2)
    return shares[3], np.abs(np.delete(shares, 3)).max()


@pytest.mark.parametrize("size", [(4, 4), (6, 30), (20, 20)])
@pytest.mark.parametrize(("light", "stored"), [(1, np.asarray), (1, as_bytes), (0.25, as_bytes)])
def test_a_lamp_that_flashes_in_a_still_video_stays(size, light, stored):
    lamp = np.zeros((96, 96))
    lamp[20 : 20 + size[0], 30 : 30 + size[1]] = 1
    kept, leaked = kept_and_leaked(light * GREY[:96, :96], lamp, 245, stored)
    assert kept > 0.95
    assert leaked < 0.02


@pytest.mark.parametrize("blur", [0, 2])
def test_a_caption_in_one_frame_stays(blur):
    text = Image.new("L", (96, 96))
    ImageDraw.Draw(text).text((6, 60), "Shot 1.5 min", 255, ImageFont.load_default(12))
    scene = ndimage.gaussian_filter(GREY[:96, :96] / 2, blur)
    kept, leaked = kept_and_leaked(scene, np.asarray(text) / 255, 250)
    assert kept > 0.95
    assert leaked < 0.02


@pytest.mark.parametrize(("blur", "specks"), [(1.5, 0), (0, 5)])
def test_a_faint_wide_spot_goes_behind_soft_optics_or_among_other_hits(blur, specks):
    clean = ndimage.gaussian_filter(still(6, 96), (0, blur, blur))
    image, spot = noisy(clean, 4), np.s_[2, 20:27, 30:36]
    image[spot] += 70
    for frame, (row, column) in enumerate(np.random.default_rng(0).integers(45, 85, (specks, 2))):
        image[frame, row : row + 2, column : column + 8] += 200
    assert rms((fastlr.denoise(image, 4) - clean)[spot]) < 6


def test_holes_are_filled_from_other_frames():
    image, mask = noisy(still(), 10), np.zeros(still().shape, bool)
    mask[2, 10:40, 20:50] = mask[5] = True
    image[6, :9, :9], image[mask] = np.nan, 1e9
    result = fastlr.denoise(image, 10, mask=mask)
    assert np.array_equal(np.isnan(result), np.isnan(image))
    assert rms((result - still())[mask]) < 6


def test_salt_and_pepper_goes_across_frames():
    assert gain(salted(noisy(panning(), 10), 0.4)[0], panning(), None) > 3


@pytest.mark.parametrize("sigma", [None, 20])
@pytest.mark.parametrize("share", [0.05, 0.15, 0.5, 0.95])
def test_a_fixed_pattern_never_does_harm(share, sigma):
    clean = ndimage.gaussian_filter(still(10, 128), (0, 3, 3))
    pattern = noisy(np.zeros((128, 128)), 20 * share**0.5, seed=5)
    assert gain(noisy(clean, 20 * (1 - share) ** 0.5) + pattern, clean, sigma) > -0.05


@pytest.mark.parametrize("blur", [0.6, 1, 1.5])
def test_a_smooth_fixed_pattern_never_does_harm(blur):
    clean = ndimage.gaussian_filter(still(10, 128), (0, 3, 3))
    spectrum = (0.5, 0.0, 0.0), (0.5, blur * 2**0.5, blur * 2**0.5)
    model = fastlr.NoiseModel((ChannelNoise(200**0.5),), (ChannelGroup((0,), spectra=(spectrum,)),))
    assert gain(noisy(clean, 10) + noisy(0 * clean[0], 10, 3, blur), clean, model) > -0.05


@pytest.mark.parametrize("sigma", [None, 10])
@pytest.mark.parametrize(
    ("size", "blur"), [(4, 0.7), (7, 0.7), (4, 1.5), (10, 2), (4, (99, 0)), (4, (0, 99))], ids=str
)
def test_a_smooth_pattern_or_stripes_that_the_model_lacks_do_no_harm(size, blur, sigma):
    clean = ndimage.gaussian_filter(still(10, 128), (0, 3, 3))
    assert gain(noisy(clean, 10) + noisy(0 * clean[0], size, 3, blur), clean, sigma) > 0


def test_a_faint_pattern_in_colour_and_beside_a_hole_does_no_harm():
    clean = ndimage.gaussian_filter(np.stack([PICTURE[:128, :128]] * 8), (0, 3, 3, 0))
    image, mask = noisy(clean, 10) + noisy(0 * clean[0], 4, 3, 0.8), np.zeros(clean.shape, bool)
    mask[4, 30:50, 30:50] = mask[:, 90:96, 10:16] = True
    assert gain(image, clean, 10, channel_axis=-1, mask=mask) > 0


def test_a_specimen_that_could_be_a_pattern_still_gains():
    clean = np.stack([noisy(np.zeros((128, 128)), 20, 7, 1.5)] * 12)
    assert gain(noisy(clean, 20), clean) > 3


@pytest.mark.parametrize("blur", [0.5, 0.8, 2])
def test_noise_that_a_reconstruction_spread_over_slices_never_does_harm(blur):
    clean = panning(10, 96, speed=(0, 1))
    assert gain(noisy(clean, 20, blur=(blur, 0)), clean) > -0.05


def test_a_repeated_frame_counts_once():
    image = noisy(panning(4), 20)
    model = fastlr.estimate_noise(image)
    repeated = fastlr.denoise(image.repeat(2, axis=0), model, joint_axis=0)
    assert np.array_equal(repeated, fastlr.denoise(image, model).repeat(2, axis=0))
    assert gain(image[[0, 0, 0]], panning(1)) == 0


@pytest.mark.parametrize("sigma", [None, 20])
def test_frames_that_nearly_repeat_do_no_harm(sigma):
    clean = panning(5, 96)
    image = noisy(noisy(clean, 20).repeat(2, axis=0), 1, seed=1)
    assert gain(image, clean.repeat(2, axis=0), sigma) > -0.05


def test_a_fixed_pattern_is_found_in_a_few_small_frames():
    clean = ndimage.gaussian_filter(still(3, 40), (0, 2, 2))
    assert gain(noisy(clean, 14) + noisy(0 * clean[0], 14, seed=3), clean) > -0.05


def test_differences_tell_fine_texture_from_noise():
    texture = noisy(np.zeros((128, 128)), 15, seed=3, blur=0.45) * (np.arange(128) > 15)
    assert fastlr.estimate_noise(noisy(np.stack([texture] * 8), 10)).sigma == pytest.approx(
        10, 0.05
    )


def test_a_series_of_small_busy_volumes_loses_noise_and_no_anatomy():
    y, x = np.mgrid[-24:24, -20:20]
    head = np.hypot(y / 24, x / 20) < 0.95
    anatomy = ndimage.gaussian_filter(noisy(np.zeros((12, 48, 40)), 1, 4), (1.5, 1, 1)) * 3000
    anatomy += noisy(0 * anatomy, np.linspace(25, 120, 12)[:, None, None], 5)
    clean = np.stack([head * (2000 + anatomy)] * 4)
    image = np.hypot(noisy(clean, 10), noisy(0 * clean, 10, 1))
    assert fastlr.estimate_noise(image).sigma < 13
    result = fastlr.denoise(image)
    assert np.array_equal(result, fastlr.denoise(image, joint_axis=0))
    assert rms((result - clean)[..., head]) < 7


def test_a_frame_with_other_noise_is_no_worse_than_alone():
    image = noisy(still(7, 96), np.array([5, 5, 5, 25, 5, 5, 5])[:, None, None])
    result = fastlr.denoise(image)
    for frame in (2, 3):
        alone = decibels(fastlr.denoise(image[frame]), GREY[:96, :96])
        assert decibels(result[frame], GREY[:96, :96]) > alone - 0.1


def test_the_bits_do_not_depend_on_the_threads():
    image = noisy(panning(20, 100), 20)
    assert np.array_equal(*(fastlr.denoise(image, workers=n) for n in (1, 2)))


@pytest.mark.parametrize("shape", [(3, 1, 16), (5, 17, 16), (70, 9, 20)])
def test_tiny_frames_can_be_joined(shape):
    result = fastlr.denoise(noisy(np.full(shape, 100.0), 10), 10, joint_axis=0)
    assert rms(result - 100) < 4


def test_the_published_forms_stay_frame_by_frame():
    image = noisy(still(2, 32), 20)
    model = fastlr.estimate_noise(image[0], sigma=20)
    alone = fastlr.denoise(image[1], model, preset="paper")
    assert np.array_equal(fastlr.denoise(image, model, preset="paper")[1], alone)
    with pytest.raises(ValueError, match="joint_axis needs a method that joins frames"):
        fastlr.denoise(image, preset="paper", joint_axis=0)


@pytest.mark.parametrize(
    ("axis", "cause"),
    [
        (1, "not an axis of frames"),
        (-1, "not an axis"),
        (4, "has 0"),
        ("t", "'auto'"),
        (True, "None"),
    ],
)
def test_a_wrong_joint_axis_is_refused(axis, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        fastlr.denoise(np.zeros((4, 20, 20, 3)), channel_axis=-1, joint_axis=axis)


def sparse_light(photons):
    light = ndimage.gaussian_filter(GREY[:96, :96], 2.5) ** 3
    return light * (photons / light.mean())


@pytest.mark.parametrize(("photons", "read_noise"), [(0.05, 0), (0.3, 0), (1, 0.3)])
def test_a_still_series_of_few_photons_is_nearly_as_good_as_its_sum(photons, read_noise):
    clean, rng = sparse_light(photons), np.random.default_rng(0)
    stack = rng.normal(rng.poisson(clean, (32, 96, 96)), read_noise)
    summed = fastlr.denoise(stack.sum(axis=0)) / 32
    assert rms(fastlr.denoise(stack) - clean) < 1.2 * rms(summed - clean)


def test_photons_of_a_still_series_keep_each_frames_light_and_a_broad_flash():
    clean = sparse_light(3) * np.linspace(1.1, 0.9, 24)[:, None, None]
    clean[11, :, :48] *= 1.25
    stack = np.random.default_rng(1).poisson(clean).astype(float)
    result = fastlr.denoise(stack)
    assert result.mean(axis=(1, 2)) == pytest.approx(stack.mean(axis=(1, 2)), rel=0.005)
    assert result[11, :, :32].mean() == pytest.approx(clean[11, :, :32].mean(), rel=0.04)


def test_a_flash_of_a_few_dozen_photons_stays_in_a_dim_series():
    clean = np.repeat(sparse_light(0.03)[None, :64, :64], 24, axis=0)
    clean[12] += 0.6 * blob(30, 30, 5)
    stack, is_near = np.random.default_rng(0).poisson(clean).astype(float), blob(30, 30, 5) > 0.15
    light = fastlr.denoise(stack)[:, is_near].sum(axis=1)
    assert light[12] > 0.8 * stack[12, is_near].sum()
    assert light[[11, 13]].max() < 0.3 * light[12]
