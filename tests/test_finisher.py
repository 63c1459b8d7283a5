"""The finisher's kernels against plain NumPy, its gradient, and what it must never do."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

import fastlr
from fastlr.kernels.network.convolution import convolve
from fastlr.kernels.network.grid import Grid
from fastlr.kernels.network.resampling import add_doubled, assemble, describe, halve
from fastlr.methods.choice import choose
from fastlr.methods.finisher.evidence import evidence
from fastlr.methods.finisher.model import Finisher, shipped_finisher
from fastlr.methods.finisher.network import Pass
from fastlr.methods.method import Method
from fastlr.methods.scene import Run, Scene
from fastlr.noise.model import ChannelGroup
from fastlr.pipeline.scales import at_scale, shipped_shares
from fastlr.training.apertures import apertures_of, with_shared_error
from fastlr.training.finisher import Exercise, Trainer, untrained_network
from fastlr.training.network_gradient import RecordedPass
from fastlr.training.shipped import retrain
from fastlr.training.shipped_finishers import COURSES, Course
from tests.scenes import noisy, photo, rms

SHAPES = [(2, 2), (6, 14), (18, 32), (40, 70)]


def random_features(channels, shape, seed=0):
    grid = Grid.of(*shape)
    features = np.zeros((2, channels, grid.size), np.float32)
    grid.pixels(features)[:] = np.random.default_rng(seed).standard_normal((2, channels, *shape))
    return features, grid


def assert_holds(features, grid, expected):
    np.testing.assert_allclose(grid.pixels(features), expected, atol=2e-4)
    grid.pixels(features)[:] = 0
    assert not features.any()


def binned(pixels):
    return sum(pixels[..., y::2, x::2] for y, x in np.ndindex(2, 2)) / 4


@pytest.mark.parametrize("shape", SHAPES)
def test_a_layer_is_two_correlations_and_a_rectifier(shape):
    (features, grid), rng = random_features(5, shape), np.random.default_rng(1)
    weights, biases = (rng.standard_normal(s, np.float32) for s in ((2, 16, 5, 3, 3), 16))
    sums = np.zeros((2, 16, *shape))
    for parity, out, given in np.ndindex(weights.shape[:3]):
        plane, kernel = grid.pixels(features)[parity, given], weights[parity, out, given]
        sums[parity, out] += ndimage.correlate(plane, kernel, mode="constant")
    assert_holds(convolve(features, grid, weights, None), grid, sums)
    even, odd = sums[0] + biases[:, None, None], sums[1]
    plus, minus = (np.maximum(each, each / 8) for each in (even + odd, even - odd))
    expected = np.array([plus + minus, plus - minus]) / 2
    assert_holds(convolve(features, grid, weights, biases, 2), grid, expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_halving_takes_means_and_doubling_repeats(shape):
    fine, grid = random_features(3, shape)
    half, means = grid.halved(), binned(grid.pixels(fine))
    coarse = halve(fine, grid, half.features(3))
    expected = grid.pixels(fine) + means.repeat(2, -1).repeat(2, -2)
    assert_holds(add_doubled(fine, grid, coarse), grid, expected)
    assert_holds(coarse, half, means)


@pytest.mark.parametrize("shape", SHAPES)
def test_describing_and_assembling_follow_their_formulas(shape):
    planes, grid = random_features(2, shape)
    half, scales = grid.halved(), np.array([[3, 0.5], [1, 7]], np.float32)
    inputs = half.features(8)
    describe(planes, grid, halve(planes, grid, half.features(2)), scales, inputs)

    means = binned(grid.pixels(planes)[:, 1])
    total, count = (
        ndimage.uniform_filter(each, (1, 3, 3), mode="constant") for each in (means, 0 * means + 1)
    )
    values = np.stack([grid.pixels(planes)[..., y::2, x::2] for y, x in np.ndindex(2, 2)], axis=2)
    values[:, 1] -= (total / count)[:, None]
    values *= scales[..., None, None, None]
    values[:, 1] *= 1.5 / (0.7 + np.abs(values[:, 1])) + 3 / (8 + np.abs(values[:, 1]))
    values[0, 1] = np.abs(values[0, 1])
    values = values.clip(-4, 4).reshape(2, 8, half.height, half.width)

    outputs, _ = random_features(8, values.shape[2:], 1)
    terms = half.pixels(outputs)[1] + half.pixels(outputs)[0] * values[1]
    plane = assemble(outputs, inputs, half)
    for k, (y, x) in enumerate(np.ndindex(2, 2)):
        np.testing.assert_allclose(plane[y::2, x::2], terms[k] + terms[k + 4], atol=2e-4)
    assert_holds(inputs, half, values)


def exercise(shape=(45, 58)):
    clean = (photo()[: shape[0], : shape[1]] / 20).astype(np.float32)
    scene = Scene(noisy(clean, 1).astype(np.float32)[None, None])
    scene, _ = at_scale(scene, ChannelGroup((0,)), 1)
    estimate = choose(preset="fast").restore(scene, Run())
    weights = np.full(shape, 1 / clean.size, np.float32)
    return Exercise(*evidence(scene, estimate)[0], clean - estimate[0, 0], weights)


def test_the_gradient_is_that_of_the_correction():
    rng, (view, context, *_) = np.random.default_rng(0), exercise()
    network = untrained_network([(8, 2, 2), (16, 1, 2), (8, 1, 1)], rng)
    for values in itertools.chain(*network.layers):
        values += rng.normal(0, 0.03, values.shape).astype(np.float32)
    recorded = RecordedPass(network, context)
    direction = recorded.correction(view)
    gradient = recorded.gradient(direction)
    pairs = zip(itertools.chain(*network.layers), itertools.chain(*gradient), strict=True)
    for values, d_values in pairs:
        slope, ends = np.linalg.norm(d_values), []
        for step in (1e-3, -2e-3, 1e-3):
            values += step * d_values / slope
            ends.append(np.vdot(Pass(network, context).correction(view), direction))
        assert (ends[0] - ends[1]) / 2e-3 == pytest.approx(slope, rel=0.03)


def test_training_lowers_the_error():
    lesson = exercise()
    trainer = Trainer(untrained_network([(8, 1, 2)], np.random.default_rng(0)), 150, 0.05)
    for _ in range(150):
        trainer.step([lesson], 1)
    correction = Pass(trainer.network, lesson.context).correction(lesson.view)
    assert rms(correction - lesson.wanted) < 0.85 * rms(lesson.wanted)


def test_a_retrained_finisher_opens_and_differs_from_its_start(tmp_path, monkeypatch):
    monkeypatch.setitem(COURSES, "fast", Course((("osc", "fast"),), (2, 1), 8, "bigamp"))
    retrain("fast-finisher", tmp_path, 1, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["fast-finisher.npz"]
    trained, start = Finisher.load(tmp_path / "fast-finisher.npz"), shipped_finisher("bigamp")
    for own, first in zip(trained.networks, start.networks, strict=True):
        assert own.depths == first.depths
        assert 0 < np.abs(own.layers[0].weights - first.layers[0].weights).max() < 0.01


@pytest.mark.parametrize("name", COURSES)
def test_negation_and_offset_pass_through_and_threads_change_nothing(name):
    rng, finisher = np.random.default_rng(0), shipped_finisher(name)
    estimate = (photo()[:75, :61] / rng.uniform(10, 60, (1, 2, 1, 1))).astype(np.float32)
    planes = estimate + rng.standard_normal(estimate.shape, np.float32)
    missing = rng.random(planes.shape) < 0.1

    def finished(sign, offset, threads):
        scene, _ = at_scale(Scene(sign * planes + offset, missing), ChannelGroup((0, 1)), 1)
        return finisher.finish(scene, sign * estimate + offset, threads)

    result = finished(1, 0, 1)
    assert rms(result - estimate) > 0.01
    np.testing.assert_array_equal(finished(1, 0, 2), result)
    np.testing.assert_allclose(30 - finished(-1, 30, 1), result, atol=1e-3)


@pytest.mark.parametrize("preset", ["fast", "balanced", "best"])
def test_a_signal_of_any_strength_moves_by_no_more_than_the_noise_allows(preset):
    clean = np.zeros((64, 64))
    clean[20:40, 10:30], clean[50, 50], clean[:, 55:] = 1e5, 1e4, -3e3
    image = noisy(clean, 1)
    result = fastlr.denoise(image, 1.0, preset=preset, impulses=False)
    assert np.abs(result - clean).max() < 6
    assert rms(result - clean) < 0.6


def test_like_spots_share_an_aperture_and_its_mean_error():
    rows, columns = np.indices((60, 120))
    spots = [np.exp(-((rows - 30) ** 2 + (columns - x) ** 2) / 8) for x in (15, 45, 75, 105)]
    apertures = apertures_of(np.tensordot([1, 2, 2.2, 20], spots, 1).astype(np.float32))
    assert apertures[30, 15::30].tolist() == [0, 1, 1, 3]
    assert apertures[36, 15::30].tolist() == [0, 7, 7, 9]
    opposed = (apertures == 1) * np.sign(columns - 60).astype(np.float32)
    assert np.abs(with_shared_error(opposed, apertures) - opposed).max() < 0.01
    assert with_shared_error(np.abs(opposed), apertures).max() > 10


def test_a_level_that_is_too_high_is_not_undone(monkeypatch):
    clean = 200.0 * (np.hypot(*np.mgrid[-48:48, -48:48]) > 36) + photo()[:96, :96] / 8
    is_known = np.random.default_rng(0).random(clean.shape) < 0.3

    def error_of_inpainting():
        estimate, dual = is_known * clean, 0 * clean
        for sigma in np.geomspace(50, 3, 50):
            consistent = np.where(is_known, clean, estimate - dual)
            estimate = fastlr.denoise(consistent + dual, sigma)
            dual += consistent - estimate
        return rms(estimate - clean)

    error = error_of_inpainting()
    monkeypatch.setattr(Method, "finished", Method.restore)
    assert error < 1.15 * error_of_inpainting()


def test_the_scales_are_refitted_in_the_shapes_that_ship(tmp_path):
    retrain("scales", tmp_path, 0.02, 1)
    with np.load(tmp_path / "scales.npz") as fitted:
        for name, shipped in shipped_shares()._asdict().items():
            assert fitted[name].shape == shipped.shape
            assert np.isfinite(fitted[name]).all()
        assert fitted["polishing"].any()
