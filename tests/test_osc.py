import numpy as np
import pytest
from skimage import data

import fastlr

CLEAN = data.moon()[60:188, 40:168] * 0.5 + data.page()[20:148, :128] * 0.5  # not trained on


def score(result):
    return fastlr.psnr(CLEAN, result, data_range=255)


def spoiled(sigma, density=0.0):
    rng = np.random.default_rng(0)
    noisy = CLEAN + sigma * rng.standard_normal(CLEAN.shape)
    missing = rng.random(CLEAN.shape) < density
    return np.where(missing, 255 * rng.integers(2, size=CLEAN.shape), noisy), missing


def test_each_preset_beats_the_one_before():
    noisy, _ = spoiled(15)
    fast, balanced, best = (
        score(fastlr.denoise(noisy, 15, preset=preset)) for preset in ("fast", "balanced", "best")
    )
    assert score(noisy) + 5 < fast < balanced < best


@pytest.mark.parametrize("density", [0, 0.3])
def test_quality_falls_smoothly_with_sigma(density):
    scores = []
    for sigma in np.geomspace(2, 100, 14):
        noisy, missing = spoiled(sigma, density)
        result = fastlr.denoise(noisy, sigma, mask=missing, impulses=False)
        scores.append(score(result))
        assert np.std((result - CLEAN)[~missing]) < sigma
    assert np.all(np.diff(scores) < 0)
    assert -0.6 < np.diff(scores, 2).min() < np.diff(scores, 2).max() < 0.75


def test_quality_falls_smoothly_with_density():
    scores = [score(fastlr.denoise(spoiled(10, d)[0], 10)) for d in np.linspace(0, 0.8, 9)]
    assert np.all((np.diff(scores) < 0) & (np.diff(scores) > -2.5))


def test_without_noise_holes_are_filled_and_the_rest_is_kept():
    noisy, missing = spoiled(0, 0.3)
    result = fastlr.denoise(noisy, 0, mask=missing, impulses=False)
    np.testing.assert_allclose(result[~missing], CLEAN[~missing], atol=1e-4)
    assert score(result) > score(fastlr.adaptive_median(noisy)) + 4


def test_every_config_field_takes_effect():
    noisy, _ = spoiled(15)
    usual = fastlr.denoise(noisy, 15, preset="fast")

    def with_config(**fields):
        return fastlr.denoise(noisy, 15, preset="fast", config=fastlr.OscConfig(**fields))

    assert score(with_config(stride=3)) > score(usual)
    assert 0.5 < np.std(with_config(search_radius=3) - usual) < 5
    assert np.abs(with_config(largest_change=0.5) - noisy).max() < 0.6 * 15
    with pytest.raises(ValueError, match="stride must be an integer from 1 to 8"):
        fastlr.OscConfig(stride=0)
    with pytest.raises(TypeError, match="OscConfig"):
        fastlr.denoise(noisy, 15, config=fastlr.WnnmConfig())


def test_a_search_that_cannot_reach_the_repeats_loses_quality():
    rng = np.random.default_rng(0)
    clean = np.tile(rng.uniform(80, 170, (6, 6)), (20, 20))
    noisy = clean + 15 * rng.standard_normal(clean.shape)
    usual, narrow = (
        np.std(fastlr.denoise(noisy, 15, config=fastlr.OscConfig(search_radius=radius)) - clean)
        for radius in (None, 3)
    )
    assert usual < narrow
