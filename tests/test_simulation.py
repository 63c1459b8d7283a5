"""The simulator, what is fitted to it, and the traits and scales that it calibrates."""

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import ndimage

import fastlr
from fastlr.methods import traits
from fastlr.methods.scene import Scene
from fastlr.simulation import shots
from fastlr.training import __main__ as command
from fastlr.training.estimator import fit_estimator
from fastlr.training.perceptron import fit_network
from fastlr.transforms.pyramid import doubled, halved
from tests.scenes import noisy, photo, rms


@pytest.mark.parametrize("instrument", [*shots.INSTRUMENTS, shots.dim, shots.starry])
def test_a_seed_gives_one_finite_shot(instrument):
    for seed in range(4):
        shot, again = (instrument(np.random.default_rng(seed), 48) for _ in range(2))
        np.testing.assert_array_equal(shot, again)
        assert np.isfinite(shot).all()
        assert shot.noisy.shape[1:] == (48, 48)
        assert shot.noise.any() == (instrument is not shots.noiseless)


def test_the_perceptron_learns_a_curve():
    features = np.random.default_rng(0).uniform(-2, 2, (2000, 2)).astype(np.float32)
    targets = np.abs(features[:, :1]) - features[:, 1:]
    network = fit_network(features, targets, (16, 1), np.subtract, 1500)
    assert rms(network(features) - targets) < 0.08


def test_refitting_the_estimator_leaves_the_shipped_one_in_use(tmp_path):
    image = noisy(photo(), 10)
    before = fastlr.estimate_noise(image)
    fit_estimator(tmp_path, effort=0.0005)
    for name in ("bins", "spectrum"):
        with np.load(tmp_path / f"noise-{name}.npz") as stored:
            assert all(np.isfinite(layer).all() for layer in stored.values())
    assert fastlr.estimate_noise(image) == before


def test_retraining_passes_over_what_an_interrupted_run_finished(tmp_path):
    (tmp_path / "fast.1.finished").touch()
    assert CliRunner().invoke(command.main, [str(tmp_path), "--preset", "fast"]).exit_code == 0
    assert not list(tmp_path.iterdir())


def traits_of(clean, sigma=1):
    return traits.traits_of(Scene(noisy(clean, sigma).astype(np.float32)[None, None]))[0]


def test_traits_tell_a_photograph_from_a_dim_field_and_from_more_noise():
    field = ndimage.gaussian_filter(noisy(np.zeros((192, 192)), 1, 1), 4)
    assert not traits_of(photo() / 20)[: traits.EXCESS].any()
    assert traits_of(field / field.std())[[traits.SOFT, traits.EVEN]].min() > 0.3
    assert (
        traits_of(0 * field, 1.3)[traits.EXCESS] > 0.7 > 0.3 > traits_of(0 * field)[traits.EXCESS]
    )


def test_a_blurred_iterate_without_noise_is_not_taken_for_a_soft_subject():
    blurred = ndimage.gaussian_filter(photo() / 20, 3)
    assert traits_of(blurred)[traits.SOFT] > 0.3
    assert not traits_of(blurred, 0.1).any()


def test_halving_takes_means_and_doubling_restores_a_ramp():
    ramp = np.add.outer(np.arange(20), 2 * np.arange(30)).astype(np.float32)
    np.testing.assert_allclose(halved(ramp), ramp.reshape(10, 2, 15, 2).mean(axis=(1, 3)))
    inside = np.s_[4:-4, 4:-4]
    np.testing.assert_allclose(doubled(halved(ramp), ramp.shape)[inside], ramp[inside], atol=1e-3)


@pytest.mark.parametrize("width", [2, 5])
def test_a_smooth_field_comes_out_no_worse_than_under_the_best_blur(width):
    clean = ndimage.gaussian_filter(noisy(np.zeros((192, 192)), 1, 7), width, mode="wrap")
    clean /= clean.std()
    image = noisy(clean, 1)
    blurs = (ndimage.gaussian_filter(image, blur) for blur in np.geomspace(0.7, 5, 12))
    assert rms(fastlr.denoise(image) - clean) < min(rms(blur - clean) for blur in blurs)
