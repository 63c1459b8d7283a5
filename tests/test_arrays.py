"""What `denoise` does with dtypes, axes, masks, stacks and bad arguments."""

import tracemalloc
import warnings

import numpy as np
import pytest

import fastlr
from fastlr.pipeline import plan
from tests.scenes import as_bytes, colour_photo, decibels, noisy, photo, rms, salted, scene

NOISY = noisy(scene(), 15)


def test_uint16_keeps_its_depth_and_mean():
    clean = np.tile(np.linspace(8000, 12000, 64), (64, 1)) + np.arange(64)[:, None]
    image = noisy(clean, 40).round().astype(np.uint16)
    result = fastlr.denoise(image)
    assert result.dtype == np.uint16
    assert len(np.unique(result)) > 256
    assert abs(result.mean() - image.mean()) < 3
    assert rms(result - clean) < 0.5 * rms(image - clean)


@pytest.mark.parametrize("is_blind", [False, True])
@pytest.mark.parametrize(
    ("scale", "shift"), [(1 / 255, 0), (1000, 0), (1, -500), (1e-30, 0), (1e30, 0)]
)
def test_units_do_not_matter(scale, shift, is_blind):
    expected = fastlr.denoise(NOISY, None if is_blind else 15)
    image = (NOISY * scale + shift).astype(np.float32)
    result = fastlr.denoise(image, None if is_blind else 15 * scale)
    assert result.dtype == np.float32
    result = (result.astype(float) - shift) / scale
    assert rms(result - expected) < 0.1
    assert decibels(result, scene()) == pytest.approx(decibels(expected, scene()), abs=0.05)


def test_float64_keeps_digits_that_float32_lacks():
    result = fastlr.denoise(NOISY * 1e-3 + 1e9, 15e-3)
    assert rms((result - 1e9) * 1e3 - fastlr.denoise(NOISY, 15)) < 0.1


@pytest.mark.parametrize("sigma", [None, 0, 5])
@pytest.mark.parametrize("value", [0, 7.5])
def test_a_constant_image_stays(value, sigma):
    assert np.array_equal(fastlr.denoise(np.full((10, 10), value), sigma), np.full((10, 10), value))


@pytest.mark.parametrize("sigma", [None, 20])
def test_integers_do_not_wrap_and_clipping_is_undone(sigma):
    clean = np.repeat([[0, 255]], 32, axis=1).repeat(64, axis=0)
    result = fastlr.denoise(as_bytes(noisy(clean, 20)), sigma)
    assert result[:, :32].max() < 100
    assert result[:, 32:].min() > 155
    assert np.abs(result - clean).mean() < 3  # the input is 8 off


def test_sigma_in_the_wrong_units_is_named():
    clean = scene() / 255
    image = noisy(clean, 25 / 255)
    assert rms(fastlr.denoise(image, 25 / 255) - clean) < rms(image - clean) / 2
    with pytest.warns(UserWarning, match="own units") as caught:
        fastlr.denoise(image, 25)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "dtype", ["i1", "u1", ">u2", "i2", ">i4", "u4", "i8", "u8", "f2", ">f4", "g"]
)
def test_every_dtype_gives_the_same_picture(dtype):
    values = np.round(NOISY / 2.5).clip(1)
    result = fastlr.denoise(values.astype(dtype), 6)
    assert result.dtype == np.dtype(dtype)
    assert np.abs(result - fastlr.denoise(values, 6)).max() < 0.75


def test_sigma_zero_changes_nothing_but_holes():
    image = (np.round(NOISY) + 100).astype(np.int64) + 2**60
    assert np.array_equal(fastlr.denoise(image, 0), image)
    mask = np.random.default_rng(0).random((64, 64)) < 0.2
    result = fastlr.denoise(np.where(mask, -999, scene()), 0, mask=mask)
    assert np.array_equal(result[~mask], scene()[~mask])
    assert np.median(np.abs(result - scene())[mask]) < 1


def test_strides_do_not_matter_and_the_input_is_untouched():
    image = np.asfortranarray(np.repeat(NOISY, 2, axis=1)[::-1])[::-1, ::2]
    image.flags.writeable = False
    assert np.array_equal(fastlr.denoise(image), fastlr.denoise(NOISY))


@pytest.mark.parametrize("sigma", [None, 10])
@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (64, 1), (2, 2), (5, 5), (7, 200), (9, 9)])
def test_tiny_images_work(shape, sigma):
    image = noisy(np.full(shape, 100.0), 10)
    result = fastlr.denoise(image, sigma)
    assert result.shape == shape
    assert rms(result - 100) <= rms(image - 100) * (0.8 if image.size >= 25 else 1.01)


def test_non_finite_pixels_stay_and_do_not_spread():
    image = NOISY.copy()
    image[5, 5], image[30:34, 40:44], image[50, 9] = np.nan, np.nan, -np.inf
    assert fastlr.estimate_noise(image).sigma == pytest.approx(15, rel=0.15)
    result, holes = fastlr.denoise(image), ~np.isfinite(image)
    np.testing.assert_array_equal(result[holes], image[holes])
    assert rms((result - scene())[~holes]) < 5
    assert rms(fastlr.denoise(image, mask=holes) - scene()) < 5
    assert np.isnan(fastlr.denoise(np.full((20, 20), np.nan))).all()


def test_numpy_masked_arrays_keep_their_mask_and_what_it_hides():
    image = np.ma.masked_array(NOISY.copy(), scene() == 215)
    image.data[image.mask] = -9999
    result = fastlr.denoise(image)
    assert np.array_equal(result.mask, image.mask)
    assert (result.data[image.mask] == -9999).all()
    assert rms((result - scene()).compressed()) < 5


@pytest.mark.parametrize("photons", [0.05, 0.3, 1, 4])
def test_a_faint_background_survives_rounding_and_shows_no_false_stars(photons):
    counts = np.random.default_rng(0).poisson(photons, (128, 128)).astype(np.uint16)
    assert fastlr.denoise(counts).mean() == pytest.approx(counts.mean(), rel=0.03)
    unrounded = fastlr.denoise(counts, dtype=np.float32)
    assert unrounded.std() < 0.1
    assert np.ptp(unrounded) < counts.std()
    assert not fastlr.find_impulses(counts).any()


def test_the_channel_axis_can_be_anywhere():
    image = noisy(colour_photo()[:64, :64], 20)
    last = fastlr.denoise(image, channel_axis=-1)
    first = fastlr.denoise(image.transpose(2, 0, 1), channel_axis=0)
    assert np.array_equal(first.transpose(1, 2, 0), last)


@pytest.mark.parametrize("workers", [1, 2])
def test_each_frame_equals_its_own_result(workers):
    stack = as_bytes(noisy(scene() * np.linspace(0.3, 1, 6).reshape(2, 3, 1, 1), 12))
    for sigma in (12, None):
        result = fastlr.denoise(stack, sigma, workers=workers, joint_axis=None)
        model = fastlr.estimate_noise(stack, sigma=sigma, joint_axis=None)
        for number, index in enumerate(np.ndindex(2, 3)):
            assert np.array_equal(
                result[index], fastlr.denoise(stack[index], model.of_frame(number))
            )
            assert not sigma or rms(1.0 * result[index] - fastlr.denoise(stack[index], sigma)) < 0.5


def test_masks_apply_to_every_frame_and_channel():
    mask = np.zeros((64, 64), bool)
    mask[40:43, 10:13] = True
    image = noisy(np.broadcast_to(scene()[..., None], (2, 64, 64, 2)), 5)
    image[:, mask] = 1000
    result = fastlr.denoise(image, 5, mask=mask, channel_axis=-1, impulses=False)
    assert np.abs(result[:, mask] - scene()[mask, None]).max() < 10


def test_blocks_leave_no_seams(monkeypatch):
    clean = np.tile(photo(), (2, 2))
    image = salted(noisy(clean, 20), 0.1)[0]
    whole = fastlr.denoise(image, preset="fast")
    monkeypatch.setattr(plan, "_REGION_VALUES", 1)
    monkeypatch.setattr(plan, "_SHORTEST_SIDE", 240)
    split = fastlr.denoise(image, preset="fast")
    assert not np.array_equal(whole, split)
    assert decibels(split, clean) == pytest.approx(decibels(whole, clean), abs=0.05)
    assert rms((split - clean)[190:194]) < 1.05 * rms((whole - clean)[190:194])


def _peak_bytes(image, workers=None):
    tracemalloc.start()
    try:
        fastlr.denoise(image, preset="fast", workers=workers)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _float_noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def test_memory_grows_slowly_with_the_frame_and_not_with_the_stack():
    _peak_bytes(_float_noise(64, 64))
    small, large = (_peak_bytes(_float_noise(side, side)) for side in (512, 1024))
    assert (large - small) / (1024**2 - 512**2) < 100
    few, many = (_peak_bytes(_float_noise(frames, 128, 128), 1) for frames in (192, 256))
    assert many - few < 2 * 64 * 128 * 128 * 4


@pytest.mark.slow
def test_a_huge_image_needs_bounded_memory():
    image = _float_noise(5000, 5000)
    assert _peak_bytes(image) < image.nbytes + 500e6


@pytest.mark.parametrize("shape", [(64, 64), (5, 32, 32)])
def test_progress_adds_up_to_one(shape, capsys):
    image, shares = np.random.default_rng(0).poisson(np.arange(shape[-1]) * 2, shape), []
    fastlr.denoise(image, progress=shares.append)
    assert sum(shares) == pytest.approx(1)
    fastlr.denoise(image, progress=True)
    assert "100%" in capsys.readouterr().err


def test_an_interrupt_stops_the_other_frames():
    calls = []

    def interrupt(share):
        calls.append(share)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fastlr.denoise(_float_noise(200, 32, 32), 1, progress=interrupt)
    assert len(calls) < 100


@pytest.mark.parametrize(
    ("image", "options", "error", "message"),
    [
        (np.zeros((0, 0)), {}, ValueError, "minimum size is 1×1"),
        (np.zeros(9), {}, ValueError, "at least 2 dimensions"),
        (np.zeros((64, 64, 3)), {}, ValueError, "channel_axis=-1"),
        (NOISY, {"channel_axis": 0}, ValueError, "has no channels"),
        (np.zeros((3, 9, 9)), {"channel_axis": 3}, ValueError, "not an axis"),
        (NOISY * 1j, {}, TypeError, "complex"),
        (NOISY > 0, {}, TypeError, "boolean"),
        ("photo.png", {}, TypeError, "array of integers or floats"),
        (NOISY, {"sigma": -1}, ValueError, "0 or more"),
        (NOISY, {"sigma": np.nan}, ValueError, "finite"),
        (NOISY, {"sigma": "auto"}, TypeError, "or None"),
        (NOISY, {"sigma": [1, 2]}, ValueError, "each of 1 channels"),
        (NOISY, {"impulses": "yes"}, ValueError, "'auto', True or False"),
        (NOISY, {"mask": np.zeros((3, 3), bool)}, ValueError, "image's shape"),
        (NOISY, {"mask": NOISY}, TypeError, "boolean"),
        (NOISY, {"dtype": complex}, TypeError, "integer or float"),
        (NOISY, {"method": "bm3d"}, ValueError, "one of osc"),
        (NOISY, {"workers": 0}, ValueError, "positive integer"),
        (np.full((9, 9), np.nan), {"dtype": np.uint8}, ValueError, "cannot hold"),
    ],
)
def test_bad_arguments_say_what_to_pass(image, options, error, message):
    with pytest.raises(error, match=message):
        fastlr.denoise(image, **options)


def odd_case(seed):
    rng = np.random.default_rng(seed)
    shape = (int(rng.integers(1, 4)), *rng.choice([1, 3, 8, 9, 17, 40, 70], 2).tolist())
    values = [
        rng.standard_normal(shape),
        rng.standard_cauchy(shape),
        rng.poisson(rng.choice([0.02, 0.5, 9]) * rng.random(shape[-1]), shape),
        rng.integers(0, rng.integers(2, 5), shape),
        noisy(np.cumsum(rng.standard_normal(shape), axis=-1), 0.1, seed).clip(-1, 1),
        np.broadcast_to(np.arange(shape[-1]), shape),
        rng.standard_normal(shape[1:]).cumsum(axis=0) * np.ones((shape[0], 1, 1)),
        noisy(np.zeros(shape[1:]), 1, seed, blur=1.0) * np.ones((shape[0], 1, 1)),
    ][seed % 8]
    dtype = np.dtype(rng.choice(["u1", "i2", "i8", "f2", "f4", "f8"]))
    with np.errstate(all="ignore"):
        if dtype.kind == "f":
            exponent = rng.choice([-1.0, -0.8, 0, 0, 0.8, 1]) * np.log10(float(np.finfo(dtype).max))
            image = np.nan_to_num((values * 10.0 ** (exponent - 0.01)).astype(dtype))
        else:
            image = (values * rng.choice([1, 30])).astype(dtype)
    options = {
        "sigma": [None, None, 0, float(np.abs(image.astype(float)).max()) / 20][rng.integers(4)],
        "impulses": ["auto", "auto", True, False][rng.integers(4)],
        "mask": rng.random(shape) < rng.choice([0, 0, 0.3, 0.99, 1]),
        "channel_axis": 0,
    }
    return image, options


@pytest.mark.parametrize("seed", range(150))
def test_finite_input_gives_finite_output_without_warnings(seed):
    image, options = odd_case(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", UserWarning)
        result = fastlr.denoise(image, preset="fast", **options)
    assert result.dtype == image.dtype
    assert np.isfinite(result).all()
