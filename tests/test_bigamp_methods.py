"""LRMC-BiGAMP, tuned and as published, and MC-BiGAMP."""

import numpy as np
import pytest
import skimage.data

import fastlr
from fastlr import kernels
from fastlr.kernels.engine.walk import average, padded
from fastlr.kernels.estimators.bigamp import groups
from fastlr.methods.choice import choose
from fastlr.methods.scene import Run, Scene
from tests import slow_bigamp as slow
from tests.slow_spectral import one_pass, pixel_indices

RNG = np.random.default_rng(0)
CLEAN = ((skimage.data.camera()[100:165, 200:271] - 100.0) / 10).astype(np.float32)
MISSING = RNG.random(CLEAN.shape) < 0.3
NOISY = np.where(MISSING, RNG.choice([-10, 15.5], CLEAN.shape), RNG.normal(CLEAN)).astype("f4")
GROUPING = kernels.Grouping(5, 21, 4, (11, 11))
FIXED_STEP = {"first_step": 0.3, "min_step": 0.3, "max_step": 0.3}
CHOICES = [*(("bigamp", p) for p in ("fast", "balanced", "best", "paper")), ("mc-bigamp", "paper")]


def restore(method, preset, config=None, image=NOISY, missing=MISSING, sigma=1.0, run=None):
    scene = Scene(image[None, None], None if missing is None else missing[None, None], sigma, 10.0)
    return choose(method, preset, config).restore(scene, run or Run())[0, 0]


def rms(difference):
    return np.sqrt(np.mean(difference**2))


def walk(estimator, planes, settings, schedule):
    state = settings, *groups.workspace(GROUPING, settings.max_rank, schedule, 1)
    planes, width = padded(np.array(planes)), CLEAN.shape[1]
    return average(estimator(planes, planes[0], width, GROUPING, state), width)[0]


def test_the_published_estimator_equals_the_slow_version():
    image = fastlr.adaptive_median(NOISY)
    schedule = kernels.Schedule(8, pooled=True, **FIXED_STEP)
    found = walk(groups.complete_as_published, [image], groups.PaperPass(1.0, 1.0, 3, 0), schedule)
    expected = one_pass(image, image, GROUPING, lambda group, _: slow.published(group, 3, 8, 0.3))
    assert rms(found - expected) < 1e-3


def test_the_tuned_estimator_equals_the_slow_version():
    estimate = fastlr.adaptive_median(NOISY)
    planes = np.array([estimate, ~MISSING * (NOISY - estimate), ~MISSING])
    settings = groups.Pass(0.3, 0.4, 0.1, 0.02, 1.0, 6)
    total, count = np.zeros((2, *CLEAN.shape))
    for pixels in pixel_indices(estimate, GROUPING):
        np.add.at(total, pixels, slow.refine(*(p[pixels] for p in planes), settings, 4, 0.3))
        np.add.at(count, pixels, 1)
    found = walk(groups.refine, planes, settings, kernels.Schedule(4, **FIXED_STEP))
    assert rms(found - total / count) < 1e-3


@pytest.mark.parametrize(("method", "preset"), CHOICES)
def test_restores_with_the_same_bits_on_any_threads(method, preset):
    shares = []
    result = restore(method, preset, run=Run(2, shares.append))
    assert np.array_equal(result, restore(method, preset))
    assert sum(shares) == pytest.approx(1)
    bound = 1.2 if preset == "paper" else 0.6
    assert rms(result - CLEAN) < bound * rms(fastlr.adaptive_median(NOISY) - CLEAN)


def test_without_noise_only_the_holes_change():
    missing = MISSING.copy()
    missing[20:36, 30:46] = True
    image = np.where(missing, 0, CLEAN) * 300
    result = restore("bigamp", "fast", image=image, missing=missing, sigma=0.0)
    assert np.allclose(result[~missing], image[~missing], atol=1e-2)
    assert rms((result / 300 - CLEAN)[missing]) < 0.3 * CLEAN.std()


@pytest.mark.parametrize(("method", "preset"), CHOICES)
@pytest.mark.parametrize("level", [0, 7.5])
def test_a_flat_image_stays_flat(method, preset, level):
    image = np.full((9, 40), level, np.float32)
    assert np.allclose(restore(method, preset, image=image, missing=None), level, atol=0.05)


def test_undamped_groups_put_no_garbage_in_the_picture():
    config = fastlr.BigampPaperConfig(damping=1.0, max_rank=12, rank_threshold=0, em_rounds=1)
    assert rms(restore("bigamp", "paper", config) - CLEAN) < 2 * rms(
        restore("bigamp", "paper") - CLEAN
    )


@pytest.mark.parametrize("seed", range(24))
def test_any_shape_and_config_gives_a_bounded_result(seed):
    rng = np.random.default_rng(seed)
    image = rng.standard_cauchy(rng.integers(1, 40, 2)) * 10.0 ** rng.integers(-30, 6)
    image = image.clip(-1e6, 1e6).astype(np.float32)
    missing = rng.random(image.shape) < rng.choice([0, 0.3, 0.95, 1])
    shared = {
        "patch": [2, 5, 9, 16], "count": [2, 17, 48], "stride": [3, 16], "search": [9, 40],
        "max_rank": [1, 7, 30], "rank_threshold": [0, 1, 100],
    }  # fmt: skip
    tuned = {
        "stages": [1, 4], "passes": [1, 9], "feedback": [0.01, 1], "strength": [0.01, 100],
        "relaxation": [0, 1],
    }  # fmt: skip
    paper = {
        "max_window": [3, 25], "max_passes": [1, 20], "damping": [0.001, 1], "epsilon": [0, 1],
        "em_rounds": [0, 2],
    }  # fmt: skip
    for preset, config_class, choices in (
        ("fast", fastlr.BigampConfig, shared | tuned),
        ("paper", fastlr.BigampPaperConfig, shared | paper),
        ("mc", fastlr.McBigampConfig, {"max_window": [3, 25], "rank": [None, 1, 500]}),
    ):
        config = config_class(**{k: v[rng.integers(len(v))] for k, v in choices.items()})
        choice = ("mc-bigamp", "paper") if preset == "mc" else ("bigamp", preset)
        result = restore(*choice, config, image, missing, rng.choice([0.0, 1.0]))
        assert result.shape == image.shape
        assert abs(result).max() <= 3 * abs(image).max() + 1e-6


@pytest.mark.parametrize(
    ("config_class", "fields", "message"),
    [
        (fastlr.BigampConfig, {"stages": 0}, "stages"),
        (fastlr.BigampPaperConfig, {"damping": 2}, "damping"),
        (fastlr.BigampPaperConfig, {"max_passes": 10_000, "epsilon": 0}, "interrupted"),
        (fastlr.McBigampConfig, {"rank": 0}, "rank"),
        (fastlr.CompletionConfig, {"rank_rule": "guess"}, "rank_rule"),
    ],
)
def test_bad_fields_are_named(config_class, fields, message):
    with pytest.raises(ValueError, match=message):
        config_class(**fields)
