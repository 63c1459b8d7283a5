"""Stored noise models: every version opens, and a damaged or misplaced one is refused."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import fastlr
from tests.command import denoised, records, refusal
from tests.scenes import as_bytes, colour_photo, decibels, noisy, photo, salted

STORED = Path(__file__).with_name("noise_files")


def camera():
    clean = ndimage.gaussian_filter(colour_photo(), (2, 2, 0))
    blotches = noisy(np.zeros(clean.shape), 3, 1, blur=2.0)
    grain = noisy(np.zeros(clean.shape[:2]), 8, blur=0.9)[..., None]
    return clean, clean + blotches - blotches.mean(axis=-1, keepdims=True) + grain


def photons():
    return photo(), salted(np.random.default_rng(0).poisson(photo() / 2) * 2, 0.1)[0]


@pytest.mark.parametrize(("make", "gain"), [(camera, 2), (photons, 15)])
def test_a_file_of_version_1_opens_whole_and_denoises(make, gain):
    """These were written by release 0.1, and are never regenerated."""
    stored = json.loads((STORED / "v1.json").read_text())[make.__name__]
    model, (clean, image) = fastlr.NoiseModel.from_dict(stored), make()
    now = json.loads(json.dumps(model.to_dict()))
    assert now["version"] == 2
    for old, new in zip(stored["channels"], now["channels"], strict=True):
        assert old.items() <= new.items()
    result = fastlr.denoise(image, model, channel_axis=-1 if image.ndim == 3 else None)
    assert decibels(result, clean) > decibels(image, clean) + gain


@pytest.fixture(scope="module")
def stored():
    return json.dumps(fastlr.estimate_noise(photons()[1]).to_dict())


@pytest.mark.parametrize(
    ("part", "name", "value"),
    [
        ("channels", "centre", float("nan")),
        ("channels", "span", "wide"),
        ("channels", "span", -1),
        ("channels", "outlier_wings", 5),
        ("channels", "curve", [[9, 1], [3, 1]]),
        ("channels", "floor", [0]),
        ("channels", "field", [[1, 1], [1]]),
        ("channels", "sigmas", 1),
        ("groups", "mixing", [[0.5]]),
        ("groups", "spectra", [[[-1, 0, 0]]]),
    ],
)
def test_an_impossible_value_is_refused_by_name(stored, part, name, value):
    data = json.loads(stored)
    data[part][0][name] = value
    with pytest.raises(ValueError, match=name):
        fastlr.NoiseModel.from_dict(data)


def test_a_newer_version_asks_for_an_upgrade(stored):
    with pytest.raises(ValueError, match="newer fastlr"):
        fastlr.NoiseModel.from_dict(json.loads(stored) | {"version": 3})


@pytest.mark.parametrize("factor", [1 / 255, 257])
def test_a_model_in_other_units_is_refused_and_a_darker_frame_is_not(factor, tmp_path):
    image = as_bytes(noisy(photo(), 15))
    np.save(tmp_path / "a.npy", image)
    (tmp_path / "noise.json").write_text(json.dumps(records("estimate", tmp_path / "a.npy")[0]))
    np.save(tmp_path / "b.npy", image * float(factor))
    message = refusal(tmp_path / "b.npy", "--noise", tmp_path / "noise.json")
    assert "--noise is in other units" in message
    np.save(tmp_path / "dark.npy", as_bytes(noisy(np.full((64, 64), 5), 1)))
    assert denoised(tmp_path / "dark.npy", "--noise", tmp_path / "noise.json").exists()


def test_an_edited_summary_is_not_ignored(tmp_path):
    np.save(tmp_path / "a.npy", noisy(photo(), 15))
    [record] = records("estimate", tmp_path / "a.npy")
    (tmp_path / "noise.json").write_text(json.dumps(record | {"sigma": 5}))
    assert "noise.json" in refusal(tmp_path / "a.npy", "--noise", tmp_path / "noise.json")
