"""Training the stages for stacks: the shipped ones, and a user's."""

import itertools

import numpy as np
import pytest

import fastlr
from fastlr.methods.scene import Run
from fastlr.training import descent
from fastlr.training.recipes import untrained_model
from fastlr.training.shipped import retrain
from fastlr.training.shipped_stacks import STACK_RECIPES
from fastlr.training.stack_corpus import StackCorpus
from tests.scenes import noisy, photo, rms


def sliding_weave(phase):
    """A pattern unlike what the shipped stages saw, which moves half a pixel a frame."""
    t, y, x = np.ogrid[:6, :112, :80]
    return 128 + 30 * np.sin(2.2 * (x + t / 2) + phase) * np.sin(2.6 * y) + 50 * np.sin(y / 4)


@pytest.mark.parametrize("is_paired", [False, True])
def test_training_on_a_stack_beats_the_shipped_stages(is_paired, tmp_path):
    clean = sliding_weave(0)
    options = {"noisy": noisy(clean, 25, seed=1)} if is_paired else {}
    fastlr.train_osc(clean, sigma=25, preset="fast", steps=60, **options).save(tmp_path / "m.npz")
    config, other = fastlr.load_model(tmp_path / "m.npz").config, sliding_weave(1)
    own, shipped = (
        rms(fastlr.denoise(noisy(other, 25), 25, preset="fast", config=c, joint_axis=0) - other)
        for c in (config, None)
    )
    assert own < 0.95 * shipped


def test_a_model_of_single_pictures_treats_each_frame_alone():
    model = fastlr.train_osc(photo(), sigma=20, preset="fast", steps=1)
    image = noisy(np.stack([photo()[:48, :48]] * 3), 20)
    joint, alone = (
        fastlr.denoise(image, config=model.config, joint_axis=a) for a in ("auto", None)
    )
    assert np.array_equal(joint, alone)


def test_the_shipped_recipe_trains(tmp_path):
    retrain("fast-stacks", tmp_path, 0.002, 1)
    [path] = tmp_path.iterdir()
    assert [stage.grouping.across.depth for stage in fastlr.load_model(path).stages] == [2, 3]


def test_interrupted_training_resumes_with_the_same_bits(tmp_path, monkeypatch):
    monkeypatch.setattr(descent, "_CHECKPOINT_STEPS", 2)
    start, path = untrained_model("fast", STACK_RECIPES["fast"]), tmp_path / "progress"
    clips, shares = list(itertools.islice(StackCorpus(np.random.default_rng(0)).clips(), 5)), []

    def interrupted():
        yield from clips[:3]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        descent.descend(start, interrupted(), 5, 0.01, Run(), path)
    resumed = descent.descend(start, clips, 5, 0.01, Run(1, shares.append), path)
    whole = descent.descend(start, clips, 5, 0.01, Run())
    assert len(shares) == 3
    for a, b in zip(resumed.stages, whole.stages, strict=True):
        assert np.array_equal(a.weights, b.weights)
