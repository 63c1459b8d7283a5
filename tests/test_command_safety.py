"""Nothing is lost: names, overwriting, batches and failed writes."""

import os

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from tests.command import FAST, contents, denoised, noisy, records, refusal, run, scene


def save(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(noisy(scene(32, 32), seed=seed)).save(folder / name)
    return [folder / name for name in names]


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_input_is_never_overwritten(tmp_path, link):
    [source] = save(tmp_path, "a.png")
    output = tmp_path / "b.png" if link else source
    if link:
        link(source, output)
    assert "would replace an input" in refusal(source, "-o", output, "--overwrite")


def test_neither_is_another_input_or_the_mask(tmp_path):
    source, other = save(tmp_path, "a.png", "a_denoised.png")
    before = other.read_bytes()
    assert "would replace an input" in refusal(source, "--mask", other, "--overwrite")
    run("denoise", source, other, *FAST, "--overwrite", status=1)
    assert other.read_bytes() == before


@pytest.mark.parametrize("name", ["a_denoised.png", "a_denoised_preview.png"])
def test_existing_output_needs_overwrite(tmp_path, name):
    source, existing = save(tmp_path, "a.png", name)
    before = existing.read_bytes()
    assert "--overwrite" in refusal(source, "--preview")
    denoised(source, "--preview", "--overwrite")
    assert existing.read_bytes() != before


def test_only_a_zarr_store_is_replaced_by_one(tmp_path):
    [source] = save(tmp_path, "a.png")
    store = denoised(source, "--format", "zarr")
    assert "would replace an input" in refusal(store, "-o", store / "b.zarr", "--overwrite")
    first = zarr.load(store)
    assert not np.array_equal(
        zarr.load(denoised(source, "-o", store, "--overwrite", "--sigma", 1)), first
    )
    save(tmp_path, "a_denoised.png/keep.png")
    assert "is a folder" in refusal(source, "--overwrite")


def test_two_inputs_never_share_a_name(tmp_path):
    save(tmp_path, "a.jpg", "a.png", "a.tif")
    results = records("denoise", tmp_path, *FAST, "--preview")
    outputs = [os.path.basename(record["output"]) for record in results]
    assert outputs == ["a_jpg_denoised.png", "a_png_denoised.png", "a_denoised.tif"]
    assert len({record["preview"] for record in results}) == 3


def test_equal_names_from_two_folders_are_refused_before_any_work(tmp_path):
    sources = save(tmp_path, "x/a.png", "y/A.png")
    for output, cause in [("out", "share a name"), ("out.png", "pass a folder")]:
        assert cause in run("denoise", *sources, "-o", tmp_path / output, status=1).stderr
    assert names(tmp_path) == ["x", "x/a.png", "y", "y/A.png"]


def test_subfolders_are_mirrored(tmp_path):
    save(tmp_path, "in/a.png", "in/day 2/a.png", "in/.hidden.png")
    (tmp_path / "in/notes.txt").write_text("not a picture")
    result = run("denoise", tmp_path / "in", "-r", "-o", f"{tmp_path}/v1.2/", *FAST)
    assert "notes.txt" in result.stderr
    assert names(tmp_path / "v1.2") == ["a_denoised.png", "day 2", "day 2/a_denoised.png"]


def test_batch_goes_past_damage_and_resumes(tmp_path):
    first, damaged, last = save(tmp_path, "a.png", "b.png", "c.png")
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:100])
    results = records("denoise", first, damaged, tmp_path / "gone.png", last, *FAST, status=1)
    assert ["error" in record for record in results] == [False, True, True, False]
    damaged.write_bytes(whole)
    for inputs, skipped in [(sorted(tmp_path.iterdir()), [1, 0, 1]), ([tmp_path], [1, 1, 1])]:
        results = records("denoise", *inputs, *FAST, "--resume")
        assert ["skipped" in record for record in results] == skipped
    assert len(names(tmp_path)) == 6


@pytest.mark.parametrize(
    "format",
    ["png", "tif", "jpg", "bmp", "pnm", "fits", "npy", "mat", "zarr", "h5", "nii", "nii.gz", "mrc"],
)
def test_full_disk_leaves_the_old_result(tmp_path, format):
    resource = pytest.importorskip("resource")
    tifffile.imwrite(tmp_path / "a.tif", noisy(scene(90, 70), 30))
    options = "--format", format, "--overwrite", "--sigma", 1
    output = denoised(tmp_path / "a.tif", *options)
    size = max(path.stat().st_size for path in [output, *output.rglob("*")] if path.is_file())
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (size // 2, size - 20):  # some libraries overlook a short last write
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            run("denoise", tmp_path / "a.tif", *FAST, *options, status=1)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert contents(tmp_path) == before


def test_a_folder_that_does_not_exist_yet_leads_to_no_input(tmp_path):
    [source] = save(tmp_path, "a.png")
    assert "replace an input" in refusal(source, "-o", tmp_path / "new/../a.png", "--overwrite")


def test_resume_finishes_a_file_that_has_only_its_preview(tmp_path):
    [source] = save(tmp_path, "a.png")
    denoised(source, "--preview").unlink()
    assert denoised(source, "--preview", "--resume").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX")
def test_pipes_and_locked_folders_do_not_stop_a_batch(tmp_path):
    save(tmp_path, "b.png")
    os.mkfifo(tmp_path / "a.png")
    (tmp_path / "locked").mkdir(mode=0)
    assert denoised(tmp_path, "-r").name == "b_denoised.png"
    assert "a pipe" in run("denoise", tmp_path / "a.png", status=1).stderr
    (tmp_path / "locked").rmdir()
