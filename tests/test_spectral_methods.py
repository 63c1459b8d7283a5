"""WNNM, NNM, LRMC-ADMM and OSC as published."""

from dataclasses import fields, replace
from functools import partial

import numpy as np
import pytest
import skimage.data

import fastlr
from fastlr import kernels
from fastlr.methods.choice import choose
from fastlr.methods.osc_paper_model import shipped_model
from fastlr.methods.scene import Run, Scene
from tests import slow_spectral as slow

CLEAN = skimage.data.camera()[100:145, 200:237].astype(float)
NOISY = CLEAN + 20 * np.random.default_rng(0).standard_normal(CLEAN.shape)
UNIT = ((NOISY - 100) / 20).astype(np.float32)

ITERATION = {
    "patch": 5, "count": 42, "stride": 3, "search_radius": 6, "iterations": 3,
    "match_every": 2, "feedback": 0.15, "noise_factor": 0.5,
}  # fmt: skip
CONFIGS = {
    "wnnm": fastlr.WnnmConfig(**ITERATION, weight=2.5, reweightings=2),
    "nnm": fastlr.NnmConfig(**ITERATION, weight=0.7),
    "admm": fastlr.AdmmConfig(5, 5, 21, 3, 11, weight=0.4, penalty=0.6, iterations=4),
    "osc": fastlr.OscPaperConfig(stride=4, search_radius=7, feedback=0.2),
}


def restore(method, config, image=UNIT, threads=1, **scene):
    scene = Scene(
        np.ascontiguousarray(image[None, None], np.float32), **{"sigma_255": 20.0, **scene}
    )
    return choose(method, "paper", config).restore(scene, Run(threads))[0, 0]


def rms(difference):
    return np.sqrt(np.mean(difference**2))


def test_wnnm_equals_the_slow_version():
    curve = partial(slow.weighted, weight=2.5, reweightings=2)
    expected = slow.regularise(UNIT, CONFIGS["wnnm"], curve)
    assert rms(restore("wnnm", CONFIGS["wnnm"]) - expected) < 1e-3


def test_nnm_equals_the_slow_version():
    def curve(s, sigma, patches):
        return slow.soft(s, 0.7 * np.sqrt(patches) * sigma)

    assert rms(restore("nnm", CONFIGS["nnm"]) - slow.regularise(UNIT, CONFIGS["nnm"], curve)) < 1e-3


def test_admm_equals_the_slow_version():
    filtered, grouping = fastlr.adaptive_median(UNIT, 5), kernels.Grouping(5, 21, 3, (11, 11))
    expected = slow.one_pass(filtered, filtered, grouping, lambda g, _: slow.admm(g, 0.4, 0.6, 4))
    assert rms(restore("admm", CONFIGS["admm"]) - expected) < 1e-4


def test_osc_equals_the_slow_version():
    model, grouping = shipped_model(), kernels.Grouping(6, 36, 4, (15, 15))
    level = model.levels.index(20)
    estimate = noisy = UNIT + np.float32(128 / 20)
    for coefficients, limits in zip(model.coefficients[level], model.limits[level], strict=True):
        curve = partial(slow.polynomial, coefficients=coefficients, limits=limits)
        image = estimate + 0.2 * (noisy - estimate)
        estimate = slow.one_pass(image, image, grouping, lambda g, _, c=curve: slow.shrink(g, c))
    assert rms(restore("osc", CONFIGS["osc"]) + 128 / 20 - estimate) < 3e-3


@pytest.mark.parametrize(("method", "gain"), [("wnnm", 7), ("nnm", 6), ("admm", 2), ("osc", 6.5)])
def test_default_parameters_denoise_and_fill_holes(method, gain):
    denoise = partial(fastlr.denoise, sigma=20, method=method, preset="paper", impulses=False)
    assert rms(denoise(NOISY) - CLEAN) < 20 * 10 ** (-gain / 20)
    mask = np.random.default_rng(1).random(CLEAN.shape) < 0.2
    filled = denoise(np.where(mask, np.nan, NOISY), mask=mask)
    assert rms((filled - CLEAN)[mask]) < 18


@pytest.mark.parametrize("method", CONFIGS)
def test_values_under_holes_do_not_matter_and_threads_give_the_same_bits(method):
    image = np.tile(UNIT, (3, 3))
    missing = np.random.default_rng(1).random((1, 1, *image.shape)) < 0.3
    one = restore(method, CONFIGS[method], image, missing=missing)
    two = restore(method, CONFIGS[method], np.where(missing[0, 0], 1e6, image), 2, missing=missing)
    assert np.array_equal(one, two)


@pytest.mark.parametrize("method", CONFIGS)
def test_every_field_takes_effect_and_is_checked(method):
    config, image = CONFIGS[method], UNIT.copy()
    image[9:12, 9:12] = 9  # for the median's window
    unchanged = restore(method, config, image)
    for name in (field.name for field in fields(config) if field.name != "model"):
        value = getattr(config, name)
        other = value / 2 if isinstance(value, float) else value - (2 if value > 3 else 1)
        changed = restore(method, replace(config, **{name: other}), image)
        assert not np.array_equal(changed, unchanged), name
        for bad in (-1, np.nan, "3"):
            with pytest.raises((ValueError, TypeError)):
                replace(config, **{name: bad})


@pytest.mark.parametrize("method", CONFIGS)
@pytest.mark.parametrize("seed", range(8))
def test_odd_shapes_sizes_and_values_give_finite_results(method, seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 7, 33, 50], 2)
    image = [rng.standard_normal(shape), np.ones(shape), rng.integers(-1, 2, shape)][seed % 3]
    image = image * rng.choice([1e-30, 1, 2e5])
    config, patch = CONFIGS[method], int(rng.integers(1, 13))
    if method != "osc":
        config = replace(config, patch=patch, count=int(rng.integers(1, 100)), stride=patch)
    scene = {"sigma": rng.choice([0, 1e-3, 1.0]), "sigma_255": rng.choice([0, 30, 1e4])}
    result = restore(method, config, image, missing=rng.random((1, 1, *shape)) < seed / 7, **scene)
    assert result.shape == image.shape
    assert abs(result).max() <= 10 * (abs(image).max() + 1)


@pytest.mark.parametrize("method", ["wnnm", "nnm", "osc"])
def test_without_noise_nothing_changes(method):
    assert np.allclose(restore(method, CONFIGS[method], sigma=0.0, sigma_255=0), UNIT, atol=1e-4)


@pytest.mark.parametrize(
    ("sigma", "row"),
    [(20, (6, 70, 8, 0.54, 2)), (21, (7, 90, 12, 0.56, 2)), (60, (8, 120, 14, 0.58, 3))],
)
def test_wnnm_takes_the_authors_parameters(sigma, row):
    config = fastlr.WnnmConfig().for_noise(sigma)
    assert (
        config.patch,
        config.count,
        config.iterations,
        config.noise_factor,
        config.stride,
    ) == row


def test_admm_refuses_what_could_not_be_interrupted():
    with pytest.raises(ValueError, match="fewer"):
        fastlr.AdmmConfig(patch=16, count=256, iterations=100)
