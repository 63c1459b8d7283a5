import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from skimage import data

import fastlr
from fastlr.methods.method import Method
from fastlr.methods.osc.model import shipped_model
from fastlr.methods.scene import Run, Scene
from fastlr.training.descent import descend
from fastlr.training.examples import Example, mosaics_of
from fastlr.training.recipes import untrained_model

STORED = Path(__file__).with_name("models")


def weave(seed):
    """A pattern unlike the shipped models' training pictures."""
    y, x = np.mgrid[:128, :128]
    return 120 + 60 * np.sign(np.sin(x * 0.4 + seed)) + 6 * (-1) ** (x + y)


def error(model, clean, sigma):
    noisy = clean + sigma * np.random.default_rng(9).standard_normal(clean.shape)
    return np.std(fastlr.denoise(noisy, sigma, config=model.config) - clean)


def test_training_on_own_pictures_beats_the_shipped_model():
    model = fastlr.train_osc([weave(0), weave(1)], sigma=20, preset="fast", steps=60)
    assert error(model, weave(2), 20) < 0.9 * error(shipped_model("fast"), weave(2), 20)
    assert 25 < model.score < 50


def test_training_on_pairs_does_not_depend_on_the_threads():
    noisy = weave(0) + np.random.default_rng(0).normal(0, 20, (128, 128))
    one, two = (
        fastlr.train_osc(weave(0), noisy=noisy, sigma=20, preset="fast", steps=20, workers=n)
        for n in (1, 2)
    )
    np.testing.assert_array_equal(one.stages[0].weights, two.stages[0].weights)
    assert error(one, weave(2), 20) < error(shipped_model("fast"), weave(2), 20)


def test_descent_from_nothing_comes_near_the_shipped_model():
    clean = data.camera()[None].astype(np.float32) / 20
    mosaics = mosaics_of([Example(Scene(clean[None]), clean)], True, np.random.default_rng(0))
    start = untrained_model("fast")
    errors = [
        error(model, data.page()[:128, :128].astype(float), 20)
        for model in (start, descend(start, mosaics, 80, 0.02, Run()), shipped_model("fast"))
    ]
    assert errors[1] < min(errors[0], 1.06 * errors[2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"images": []}, "no pictures"),
        ({"images": np.ones((50, 200))}, "at least 112 rows"),
        ({"images": weave(0), "noisy": weave(0)[:-1]}, "same shapes"),
        ({"images": weave(0), "sigma": -1}, "sigma must be positive"),
        ({"images": weave(0), "steps": 0}, "steps must be"),
    ],
)
def test_bad_training_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fastlr.train_osc(**options)


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_training_never_returns_a_worse_model(preset, monkeypatch):
    monkeypatch.setattr("fastlr.training.train._RATE", 1.0)
    clean = np.vstack([weave(0)[:96], data.page()[:32, :128]])  # the held-out rows are unlike it
    with pytest.warns(UserWarning, match="shipped one is kept"):
        model = fastlr.train_osc(clean, sigma=20, preset=preset, steps=5)
    results = (fastlr.denoise(clean, 20, preset=preset, config=c) for c in (model.config, None))
    np.testing.assert_array_equal(*results)


def test_a_saved_model_opens_unchanged(tmp_path):
    model = replace(shipped_model("balanced"), score=31.5)
    model.save(tmp_path / "mine")
    opened = fastlr.load_model(tmp_path / "mine")
    assert (opened.preset, opened.score) == ("balanced", 31.5)
    for ours, theirs in zip(model.stages, opened.stages, strict=True):
        assert (ours.grouping, ours.all_channels) == (theirs.grouping, theirs.all_channels)
        np.testing.assert_array_equal(ours.weights, theirs.weights)
        np.testing.assert_array_equal(ours.adjustments, theirs.adjustments)


@pytest.mark.parametrize(
    ("name", "expected", "finished"),
    [
        ("v1-staged.npz", 28.10, 28.71),
        ("v1-paper.npz", 27.95, 27.95),
        ("v2-staged.npz", 27.71, 28.22),
    ],
)
def test_each_format_version_still_gives_its_result(name, expected, finished, monkeypatch):
    """These files are never regenerated: they stand for the models that users have stored."""
    model, clean = fastlr.load_model(STORED / name), data.page()[:96, :96].astype(float)
    noisy = clean + 20 * np.random.default_rng(0).standard_normal(clean.shape)

    def score():
        result = fastlr.denoise(noisy, 20, preset=model.preset, config=model.config)
        return fastlr.psnr(clean, result, data_range=255)

    assert score() > expected - 0.03
    assert score() == pytest.approx(finished, abs=0.03)  # which follows the shipped finisher
    monkeypatch.setattr(Method, "finished", Method.restore)  # the file's own part
    assert score() == pytest.approx(expected, abs=0.03)


def rewritten(path, header=None, **arrays):
    with np.load(STORED / "v1-staged.npz") as stored:
        entries = dict(stored)
    entries["header"] = json.dumps(json.loads(str(entries["header"])) | (header or {}))
    np.savez(path, **entries | arrays)
    return path


def test_a_newer_model_asks_for_an_upgrade(tmp_path):
    with pytest.raises(ValueError, match=r"model format 3.*upgrade fastlr"):
        fastlr.load_model(rewritten(tmp_path / "m.npz", {"version": 3}))


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_damaged_and_foreign_models_are_refused_and_run_no_code(tmp_path):
    whole = (STORED / "v1-staged.npz").read_bytes()
    (tmp_path / "cut.npz").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "flipped.npz").write_bytes(whole[:3000] + bytes(8) + whole[3008:])
    (tmp_path / "text.npz").write_text("not a model")
    np.savez(tmp_path / "foreign.npz", x=np.ones(3))
    with zipfile.ZipFile(tmp_path / "huge.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.npy", bytes(65 << 20))
    rewritten(tmp_path / "shape.npz", stage0=np.ones((2, 3, 4), np.float32))
    rewritten(tmp_path / "nan.npz", stage0=np.full(3, np.nan))
    rewritten(tmp_path / "empty.npz", {"stages": []})
    rewritten(tmp_path / "pickle.npz", stage0=np.array([Payload(tmp_path / "ran")]))
    for path in tmp_path.glob("*.npz"):
        with pytest.raises(ValueError, match="damaged, or is not a fastlr model"):
            fastlr.load_model(path)
    assert not (tmp_path / "ran").exists()


def test_a_blank_picture_is_passed_over():
    picture = np.add.outer(np.arange(112.0), np.arange(80.0) % 20)
    options = {"preset": "fast", "steps": 1}
    with pytest.warns(UserWarning, match="1 blank"):
        model = fastlr.train_osc([picture, np.zeros((112, 80))], **options)
    assert np.isfinite(model.score)
