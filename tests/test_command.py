"""The commands and their options."""

import json
import re

import numpy as np
import pytest
import tifffile
from PIL import Image

import fastlr
from tests.command import (
    FAST,
    colour_scene,
    denoised,
    error,
    noisy,
    records,
    refusal,
    run,
    scene,
)


@pytest.fixture
def picture(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noisy(scene()))
    return tmp_path / "a.tif"


def test_one_line_says_what_was_found_and_written(picture):
    [line] = run("denoise", picture).stdout.splitlines()
    assert re.fullmatch(r".*a\.tif: .*sigma.*; wrote .*a_denoised\.tif in [\d.]+ s", line)
    result = tifffile.imread(picture.with_name("a_denoised.tif"))
    np.testing.assert_array_equal(result, fastlr.denoise(noisy(scene())))


def test_options_reach_the_library(picture):
    options = ["--sigma", 14, "--impulses", "no", "--set", "stride=3", "--dtype", "float32"]
    config = fastlr.OscConfig(stride=3)
    expected = fastlr.denoise(
        noisy(scene()), 14, preset="fast", impulses=False, config=config, dtype="float32"
    )
    np.testing.assert_array_equal(tifffile.imread(denoised(picture, *options)), expected)


def test_sigma_for_each_channel(tmp_path):
    Image.fromarray(noisy(colour_scene())).save(tmp_path / "a.png")
    assert "3 channel(s)" in refusal(tmp_path / "a.png", "--sigma", "8,9")
    [record] = records("denoise", tmp_path / "a.png", *FAST, "--sigma", "8,9,10")
    assert record["sigma"] == [8, 9, 10]


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["--sigma", "-1"], 2, "number from 0 up"),
        (["--sigma", "nan"], 2, "number from 0 up"),
        (["--set", "colour=3"], 2, "stride"),
        (["--set", "stride=wide"], 1, "stride"),
        (["--method", "wnnm", "--preset", "best"], 1, "published form"),
        (["--channel-axis", "0"], 1, "does not fit"),
        (["--overwrite", "--resume"], 2, "contradict"),
    ],
)
def test_bad_options_are_named(picture, options, status, cause):
    assert cause in run("denoise", picture, *options, status=status).stderr
    assert list(picture.parent.iterdir()) == [picture]


def test_companions(tmp_path):
    source = noisy(np.stack([scene(), scene().T, scene()]))
    salted = np.random.default_rng(1).random(source.shape) < 0.1
    source[salted] = 255
    tifffile.imwrite(tmp_path / "a.tif", source, photometric="minisblack")
    flags = "--removed-noise", "--impulse-mask", "--preview"
    [record] = records("denoise", tmp_path / "a.tif", *FAST, *flags)
    result, removed, mask = (tifffile.imread(record[k]) for k in ("output", "removed", "impulses"))
    np.testing.assert_array_equal(result + removed, source)
    assert np.mean((mask == 255) == salted) > 0.995
    with Image.open(record["preview"]) as preview:
        before, after = np.hsplit(np.asarray(preview.convert("L"), float)[-512:], 2)
    assert np.abs(np.diff(after)).mean() < 0.5 * np.abs(np.diff(before)).mean()


@pytest.mark.parametrize("name", ["mask.png", "mask.tif"])
def test_masked_pixels_are_filled(tmp_path, name):
    source, bad = noisy(scene()), np.zeros((64, 64), bool)
    source[:, 10], bad[:, 10] = 200, True
    tifffile.imwrite(tmp_path / "a.tif", source)
    Image.fromarray(bad).save(tmp_path / name)
    result = tifffile.imread(denoised(tmp_path / "a.tif", "--mask", tmp_path / name))
    assert error(result[bad], scene()[bad]) < 15
    tifffile.imwrite(tmp_path / "b.tif", source[:40])
    assert "the mask is 64×64" in refusal(tmp_path / "b.tif", "--mask", tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_estimate_can_be_passed_back(picture, encoding):
    [record] = records("estimate", picture)
    assert record["sigma"] == pytest.approx(10, rel=0.15)
    noise, other = picture.with_name("noise.json"), picture.with_name("b.tif")
    noise.write_text(json.dumps(record), encoding)
    tifffile.imwrite(other, noisy(scene(), 20))
    expected = fastlr.denoise(
        noisy(scene(), 20), fastlr.estimate_noise(noisy(scene())), preset="fast"
    )
    np.testing.assert_array_equal(tifffile.imread(denoised(other, "--noise", noise)), expected)


def test_other_json_is_refused(picture):
    picture.with_name("noise.json").write_text('{"sigma": 3}')
    assert "fastlr estimate --json" in refusal(picture, "--noise", picture.with_name("noise.json"))


def test_compare(tmp_path):
    for name, level, dtype in [("a.png", 0, "u1"), ("b.tif", 20, "u1"), ("c.tif", 20, "u2")]:
        Image.fromarray(np.full((32, 32), level, dtype)).save(tmp_path / name)
    paths = [tmp_path / name for name in ("a.png", "b.tif", "a.png", "c.tif")]
    other, same, deeper = records("compare", *paths, status=1)
    assert other["psnr"] == pytest.approx(22.11, abs=0.01)
    assert (same["psnr"], same["ssim"]) == (None, 1)
    assert "--data-range" in deeper["error"]
    assert "PSNR inf dB" in run("compare", paths[0], paths[0]).stdout


def test_compare_asks_for_the_range_of_floats(tmp_path):
    np.save(tmp_path / "a.npy", scene())
    paths = [tmp_path / "a.npy"] * 2
    assert "pass --data-range" in run("compare", *paths, status=1).stderr
    assert records("compare", *paths, "--data-range", 255)[0]["ssim"] == 1


def test_compare_leaves_out_what_the_reference_lacks(tmp_path):
    reference = np.where(np.eye(32), np.nan, 0.0)
    np.save(tmp_path / "a.npy", reference)
    np.save(tmp_path / "b.npy", reference + 0.1)
    [record] = records("compare", tmp_path / "a.npy", tmp_path / "b.npy")
    assert (record["psnr"], record["ssim"]) == (pytest.approx(20), None)


def test_add_noise(tmp_path):
    clean, alpha = np.uint8(colour_scene()), np.full((64, 64), 128, np.uint8)
    Image.fromarray(np.dstack([clean, alpha])).save(tmp_path / "a.png")
    run("add-noise", tmp_path / "a.png", "--sigma", 20, "--impulse-density", 0.3, "--seed", 5)
    with Image.open(tmp_path / "a_noisy.png") as result:
        expected = np.dstack([fastlr.add_noise(clean, 20, 0.3, rng=5), alpha])
        np.testing.assert_array_equal(result, expected)


def test_demo_can_be_repeated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fastlr_demo.png").write_text("mine")
    [record] = records("demo", *FAST)
    assert record["psnr"] > record["noisy_psnr"] + 12
    assert (tmp_path / "fastlr_demo.png").read_text() == "mine"
    with Image.open(record["output"]) as image:
        assert image.width > 1024


def test_progress_reaches_the_end(picture, monkeypatch):
    shares = []
    monkeypatch.setattr("tqdm.std.tqdm.update", lambda bar, share: shares.append(share))
    tifffile.imwrite(picture, noisy(np.stack([scene()] * 5)))
    denoised(picture, "--progress")
    assert sum(shares) == pytest.approx(1)


@pytest.mark.parametrize(("preset", "has_pairs"), [("fast", False), ("paper", True)])
def test_trained_model_is_used(tmp_path, preset, has_pairs):
    clean, model = tmp_path / "clean", tmp_path / "mine.npz"
    clean.mkdir()
    for name, image in [("a", scene(128, 96)), ("b", scene(96, 128).T)]:
        tifffile.imwrite(clean / f"{name}.tif", np.uint8(image))
    run("add-noise", clean, "--sigma", 15, "--seed", 0, "-o", tmp_path / "noisy")
    noise = ("--noisy", tmp_path / "noisy") if has_pairs else ("--sigma", 15)
    [record] = records("train", clean, *noise, "--preset", preset, "--steps", 2, "-o", model)
    trained = fastlr.load_model(model)
    assert (trained.preset, trained.score) == (preset, record["score"])
    source = tmp_path / "noisy/a_noisy.tif"
    [record] = records("denoise", source, "--model", model)
    expected = fastlr.denoise(tifffile.imread(source), preset=preset, config=trained.config)
    np.testing.assert_array_equal(tifffile.imread(record["output"]), expected)
    assert "--overwrite" in run("train", clean, "-o", model, status=1).stderr


def test_training_pairs_must_match_by_name(tmp_path):
    for name in ("clean/a.tif", "clean/b.tif", "noisy/a.tif", "noisy/c.tif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        tifffile.imwrite(tmp_path / name, noisy(scene()))
    options = "--noisy", tmp_path / "noisy", "-o", tmp_path / "mine.npz"
    assert "b.tif" in run("train", tmp_path / "clean", *options, status=1).stderr


def test_a_note_says_when_no_noise_was_found(picture):
    tifffile.imwrite(clean := picture.with_name("b.tif"), np.tri(64, dtype=np.uint8) * 100 + 50)
    noisy_record, clean_record = records("denoise", picture, clean, *FAST)
    assert not noisy_record["notes"]
    assert "pass --sigma" in clean_record["notes"][0]
