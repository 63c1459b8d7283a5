"""`fastlr.io`, folders of slices, and reading in linear time."""

import os
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

import fastlr
from fastlr.io import chunks
from fastlr.io.atomic import staged
from tests.command import FAST, assert_cleaned, denoised, noisy, records, refusal, scene
from tests.dicom import write_dicom

STACK = np.arange(3 * 2 * 20 * 24, dtype=np.uint16).reshape(3, 2, 20, 24)
SPACING = {"Z": (2.0, "µm"), "Y": (0.5, "µm"), "X": (0.25, "µm")}


@pytest.fixture
def image(tmp_path):
    made = fastlr.io.Image(STACK, "ZCYX", SPACING, {"channel_names": ("DAPI", "α <&>")})
    fastlr.io.write(tmp_path / "a.ome.tif", made)
    with fastlr.io.read(tmp_path / "a.ome.tif") as opened:
        yield opened


@pytest.mark.parametrize("name", ["b.tif", "b.ome.tif"])
def test_axes_spacing_and_names_survive_other_pixels(tmp_path, image, name):
    fastlr.io.write(tmp_path / name, replace(image, pixels=STACK / 2))
    new = fastlr.io.read(tmp_path / name)
    assert (new.axes, new.spacing) == ("ZCYX", SPACING)
    assert new.metadata["channel_names"] == ("DAPI", "α <&>")
    np.testing.assert_array_equal(new.pixels, STACK / 2)


def test_edits_are_written_and_what_they_outdate_is_named(tmp_path, image):
    edited = replace(image, pixels=STACK[..., ::2], spacing=SPACING | {"X": (0.5, "µm")})
    with pytest.warns(UserWarning, match="the OME metadata"):
        fastlr.io.write(tmp_path / "b.ome.tif", edited)
    assert fastlr.io.read(tmp_path / "b.ome.tif").spacing["X"] == (0.5, "µm")


@pytest.mark.parametrize(
    "key",
    [0, -1, np.s_[1, 0], np.s_[::-2, :, 3], np.s_[..., 2:9], np.s_[1, 1, 2, 3], np.s_[:0]],
    ids=str,
)
def test_lazy_pixels_are_indexed_as_an_array_is(image, key):
    np.testing.assert_array_equal(image.pixels[key], STACK[key], strict=True)


def test_nothing_is_replaced_without_leave_and_the_source_never(tmp_path, image):
    fastlr.io.write(tmp_path / "b.npy", STACK)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fastlr.io.write(tmp_path / "b.npy", image)
    with pytest.warns(UserWarning, match="spacing of the pixels, the channels' names"):
        fastlr.io.write(tmp_path / "b.npy", image, overwrite=True)
    with pytest.raises(ValueError, match="would replace an input"):
        fastlr.io.write(tmp_path / "new/../a.ome.tif", image, overwrite=True)
    image.close()
    with pytest.raises(ValueError, match="closed"):
        image.pixels[0]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_name_that_is_taken_at_the_last_moment_is_not_replaced(tmp_path, monkeypatch, has_links):
    link = os.link

    def overtaken(draft, path):
        path.write_text("theirs")
        if not has_links:
            raise PermissionError
        link(draft, path)

    monkeypatch.setattr(os, "link", overtaken)
    with pytest.raises(FileExistsError), staged([tmp_path / "a"], False) as [draft]:
        draft.write_text("ours")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


def test_a_drive_without_inodes_still_tells_inputs_from_outputs(tmp_path, image, monkeypatch):
    stat = os.stat

    def without_inode(*arguments, **options):
        mode, _, *rest = stat(*arguments, **options)
        return os.stat_result([mode, 0, *rest])

    monkeypatch.setattr(os, "stat", without_inode)
    fastlr.io.write(tmp_path / "b.tif", image)
    with pytest.raises(ValueError, match="would replace an input"):
        fastlr.io.write(tmp_path / "a.ome.tif", image, overwrite=True)


@pytest.mark.parametrize("suffix", ["tif", "fits", "zarr", "h5"])
@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.float32])
def test_missing_pixels_stay_missing_in_any_format_that_can_say_so(tmp_path, suffix, dtype):
    source = np.ma.masked_array(STACK.astype(dtype), STACK % 7 == 0)
    fastlr.io.write(tmp_path / f"a.{suffix}", source)
    found = np.ma.masked_invalid(fastlr.io.read(tmp_path / f"a.{suffix}").pixels[...])
    np.testing.assert_array_equal(found.mask, source.mask)
    np.testing.assert_array_equal(found.compressed(), source.compressed())
    if dtype != np.float32:
        with pytest.warns(UserWarning, match="are missing"):
            fastlr.io.write(tmp_path / "b.npy", fastlr.io.read(tmp_path / f"a.{suffix}"))


def test_errors_name_keywords_in_python(tmp_path):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    group["a"], group["{b}"] = STACK, STACK
    with pytest.raises(ValueError, match=r"pass select with one of a, \{b\}"):
        fastlr.io.read(tmp_path / "a.zarr")


class Counting:
    """An array that counts how often each value is touched."""

    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype
        self.touches = np.zeros(values.shape, int)

    def __getitem__(self, key):
        self.touches[key] += 1
        self.last = key
        return self.values[key]

    def __setitem__(self, key, new):
        self[key][...] = new


@pytest.mark.parametrize("room", [100, 1500, 1 << 20])
@pytest.mark.parametrize("shape", [(3, 1, 20, 24), (2, 2, 7, 5), (1, 2, 9, 24), (1, 1, 8, 8)])
def test_each_chunk_is_coded_once_however_little_memory_there_is(monkeypatch, shape, room):
    monkeypatch.setattr(chunks, "_BAND_BYTES", room)
    source, result = Counting(STACK), Counting(np.zeros_like(STACK))
    slabs = map(chunks.slab_reader(source, shape, 2), np.ndindex(3, 2))
    chunks.write_slabs(result, shape, 2, slabs)
    np.testing.assert_array_equal(result.values, STACK)
    assert (source.touches == 1).all() and (result.touches == 1).all()
    for part, side in zip(source.last, shape, strict=False):
        assert getattr(part, "start", part) % side == 0


def test_numbered_slices_are_one_stack_on_request(tmp_path):
    clean = scene(32, 32) + 10 * np.arange(4)[:, None, None]
    source, folder = noisy(clean), tmp_path / "scan"
    folder.mkdir()
    for number, frame in enumerate(source, 8):
        Image.fromarray(frame).save(folder / f"day2_z{number}.png")
    Image.fromarray(source[0]).save(folder / "overview.png")
    [record] = records("denoise", folder, "--stack", *FAST)
    assert record["notes"] == ["1 image(s) with other names are not in the stack"]
    assert_cleaned(tifffile.imread(tmp_path / "scan_denoised.tif"), source, clean)
    assert np.load(denoised(folder, "--stack", "-o", folder / "a.npy")).shape == source.shape
    assert "replace an input" in refusal(
        folder, "--stack", "-o", folder / "day2_z8.png", "--overwrite"
    )
    Image.fromarray(source[0, :20]).save(folder / "day2_z12.png")
    assert "day2_z12.png: it is 20×32" in refusal(folder, "--stack", "--overwrite")
    Image.fromarray(source[0]).save(folder / "day3_z8.png")
    assert "count more than one thing" in refusal(folder, "--stack", "--overwrite")


def test_values_that_outgrow_their_file_are_kept_or_their_loss_is_said(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 2 1 100 \1\x64")
    image = fastlr.io.read(tmp_path / "a.pgm")
    fastlr.io.write(tmp_path / "b.pgm", replace(image, pixels=2 * image.pixels))
    assert fastlr.io.read(tmp_path / "b.pgm").pixels.tolist() == [[2, 200]]
    write_dicom(tmp_path / "a.dcm", STACK[0, 0])
    image = fastlr.io.read(tmp_path / "a.dcm")
    with pytest.warns(UserWarning) as caught:
        fastlr.io.write(tmp_path / "b.dcm", replace(image, pixels=1000 * image.pixels))
    assert "clipped" in str(caught[0].message)
