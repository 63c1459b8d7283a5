"""TIFF in its forms, through the command."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import fastlr
from fastlr.io.opening import open_picture
from fastlr.io.writing import write_picture
from tests.command import (
    assert_cleaned,
    colour_scene,
    denoised,
    error,
    noisy,
    ramp,
    records,
    refusal,
    scene,
)


def stack(*leading, sigma=200, dtype=np.uint16):
    """A noisy stack whose frames all differ, and its clean form."""
    offsets = 1000.0 * np.arange(np.prod(leading)).reshape(*leading, 1, 1)
    clean = 20 * scene(32, 32) + offsets
    return noisy(clean, sigma, dtype), clean


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("is_long", [False, True])
def test_imagej_hyperstack_keeps_its_calibration(tmp_path, monkeypatch, byteorder, is_long):
    if is_long:
        monkeypatch.setattr("fastlr.io.formats.tiff_writer._LARGEST_CLASSIC", 1000)
    source, clean = stack(3, 2)
    metadata = {
        "axes": "ZCYX",
        "unit": "um",
        "spacing": 2.0,
        "Labels": [f"µ{n}" for n in range(6)],
        "Ranges": (0.0, 5.0, 1.0, 9.0),
    }
    options = {"imagej": True, "resolution": (1 / 0.325, 1 / 0.325), "truncate": is_long}
    tifffile.imwrite(tmp_path / "a.tif", source, byteorder=byteorder, metadata=metadata, **options)
    output = denoised(tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as old, tifffile.TiffFile(output) as new:
        assert (new.series[0].axes, new.is_bigtiff) == ("ZCYX", False)
        assert new.imagej_metadata == old.imagej_metadata
        assert new.pages.first.resolution == old.pages.first.resolution
        assert new.pages.first.resolutionunit == old.pages.first.resolutionunit
        assert new.series[0].dataoffset is not None  # ImageJ reads only contiguous stacks
        assert_cleaned(new.asarray(), source, clean)


def test_imagej_false_colour_stays_a_measurement(tmp_path):
    green = np.outer([0, 256, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", noisy(scene()), imagej=True, colormap=green)
    with tifffile.TiffFile(denoised(tmp_path / "a.tif")) as new:
        np.testing.assert_array_equal(new.pages.first.colormap, green)
        assert_cleaned(new.asarray(), noisy(scene()), scene())


@pytest.mark.parametrize("dtype", [None, "float32"])
def test_ome_keeps_channel_names_and_pixel_size(tmp_path, dtype):
    source, clean = stack(2, 3, 2)
    metadata = {"axes": "TZCYX", "PhysicalSizeX": 0.325, "Channel": {"Name": ["DAPI", "α <&>"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", source, metadata=metadata, compression="zlib")
    output = denoised(tmp_path / "a.ome.tif", *(["--dtype", dtype] if dtype else []))
    assert output.name == "a_denoised.ome.tif"
    with tifffile.TiffFile(output) as new:
        pixels = tifffile.xml2dict(new.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (new.series[0].kind, new.series[0].axes) == ("ome", "TZCYX")
        assert [channel["Name"] for channel in pixels["Channel"]] == ["DAPI", "α <&>"]
        assert (pixels["PhysicalSizeX"], pixels["Type"]) == (0.325, "float" if dtype else "uint16")
        assert_cleaned(new.asarray(), source.astype(dtype or np.uint16), clean)


def test_several_ome_images_need_a_choice(tmp_path):
    source, clean = stack(2, 2)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for number, image in enumerate(source):
            writer.write(image, metadata={"axes": "ZYX", "Name": f"well {number}"})
    assert "--select with one of 0, 1" in refusal(tmp_path / "a.ome.tif")
    with tifffile.TiffFile(denoised(tmp_path / "a.ome.tif", "--select", 1)) as new:
        assert [series.name for series in new.series] == ["well 1"]
        assert_cleaned(new.asarray(), source[1], clean[1])


def test_frames_appended_one_by_one_are_a_stack(tmp_path):
    source, clean = stack(5)
    for frame in source:
        tifffile.imwrite(tmp_path / "a.tif", frame, append=True)
    assert_cleaned(tifffile.imread(denoised(tmp_path / "a.tif")), source, clean)


def test_plain_pages_are_a_stack(tmp_path):
    source, clean = stack(5)
    first, *rest = map(Image.fromarray, source)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    assert_cleaned(tifffile.imread(denoised(tmp_path / "a.tif")), source, clean)


@pytest.mark.parametrize(
    "options",
    [
        {"bigtiff": True},
        {"compression": "lzw", "predictor": True, "byteorder": ">"},
        {"compression": "zlib", "tile": (16, 16)},
        {"metadata": {"axes": "TYX", "exposure": 0.1}, "description": "run 7"},
        {"extratags": [(33550, "d", 3, (30.0, 30.0, 0.0), True), (315, "s", 0, "Ana", True)]},
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_storage_and_tags_survive(tmp_path, options, dtype):
    source, clean = stack(2, dtype=dtype)
    tifffile.imwrite(tmp_path / "a.tif", source, **options)
    output = denoised(tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as old, tifffile.TiffFile(output) as new:
        assert_cleaned(new.asarray(), source, clean)
        assert (new.is_bigtiff, new.shaped_metadata) == (old.is_bigtiff, old.shaped_metadata)
        for code in (259, 315, 33550):
            assert new.pages.first.tags.valueof(code) == old.pages.first.tags.valueof(code)
        assert new.pages.first.description == old.pages.first.description


def test_planar_colour_matches_interleaved(tmp_path):
    source = noisy(colour_scene())
    tifffile.imwrite(tmp_path / "a.tif", source, photometric="rgb")
    tifffile.imwrite(tmp_path / "b.tif", source.transpose(2, 0, 1), photometric="rgb")
    a, b = (tifffile.imread(denoised(tmp_path / name)) for name in ("a.tif", "b.tif"))
    np.testing.assert_array_equal(a, b.transpose(1, 2, 0))
    with Image.open(denoised(tmp_path / "b.tif", "--format", "png")) as png:
        np.testing.assert_array_equal(png, a)


def test_lossy_compression_becomes_lossless(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noisy(colour_scene()), compression="jpeg")
    with tifffile.TiffFile(denoised(tmp_path / "a.tif")) as new:
        assert new.pages.first.compression == tifffile.COMPRESSION.ADOBE_DEFLATE
        assert error(new.asarray(), tifffile.imread(tmp_path / "a.tif")) < 10


def test_miniswhite_is_read_as_it_looks(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", 255 - noisy(scene()), photometric="miniswhite")
    for options in [(), ("--format", "png"), ("--dtype", "float32", "-o", tmp_path / "b.tif")]:
        with Image.open(denoised(tmp_path / "a.tif", *options)) as shown:
            assert error(shown, scene()) < 6
    assert error(tifffile.imread(tmp_path / "a_denoised.tif"), 255 - scene()) < 6


def test_premultiplied_colour_stays_under_its_alpha(tmp_path):
    source = np.dstack([noisy(colour_scene()), np.full((64, 64), 255, np.uint8)])
    source[::7, ::5] = 0
    tifffile.imwrite(tmp_path / "a.tif", source, extrasamples=["assocalpha"])
    result = tifffile.imread(denoised(tmp_path / "a.tif"))
    assert not result[::7, ::5].any()
    assert "premultiplied" in refusal(tmp_path / "a.tif", "--format", "png")


def test_geotiff_nodata_stays(tmp_path):
    source = noisy(scene(), dtype=np.int16)
    source[10:20, 10:30] = -9999
    tifffile.imwrite(tmp_path / "a.tif", source, extratags=[(42113, "s", 0, "-9999", True)])
    result, valid = tifffile.imread(denoised(tmp_path / "a.tif")), source != -9999
    np.testing.assert_array_equal(result != -9999, valid)
    assert_cleaned(result[valid], source[valid], scene()[valid])


def test_each_channel_has_one_estimate(tmp_path):
    clean = np.broadcast_to(20 * ramp(), (4, 2, 64, 64))
    source = noisy(clean, np.reshape([50, 300], (2, 1, 1)), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", source, imagej=True, metadata={"axes": "TCYX"})
    [record] = records("estimate", tmp_path / "a.tif")
    assert record["sigma"] == pytest.approx([50, 300], rel=0.15)


@pytest.mark.parametrize(
    "options",
    [{}, {"imagej": True}, {"ome": True}, {"metadata": None, "compression": "zlib"}],
    ids=str,
)
@pytest.mark.parametrize("share", [0.3, 0.5, 0.8])
def test_stack_that_is_cut_short_is_refused(tmp_path, options, share):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, stack(12)[0], **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert "cannot be read as TIFF" in refusal(path)


def test_absurd_size_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noisy(scene()), metadata=None)
    for side, cause in [(1_000_000, "limit is 2,000,000,000"), (30_000, "cannot be read")]:
        with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
            for name in ("ImageWidth", "ImageLength"):
                file.pages.first.tags[name].overwrite(side)
        assert cause in refusal(tmp_path / "a.tif")


def test_no_valid_pixel_becomes_nodata(tmp_path):
    source = noisy(np.zeros((64, 64)), 5, np.int16) | 1
    tifffile.imwrite(tmp_path / "a.tif", source, extratags=[(42113, "s", 0, "0", True)])
    assert tifffile.imread(denoised(tmp_path / "a.tif")).all()


def write_ome_set(folder, frames, images):
    """One file for each frame, all with the header of `images`: lists of frame numbers."""
    locations = (
        '<TiffData FirstZ="{0}" IFD="0" PlaneCount="1">'
        '<UUID FileName="{1}.ome.tif">urn:uuid:{1}</UUID></TiffData>'
    )
    body = "".join(
        f'<Image ID="Image:{n}" Name="well {n}"><Pixels ID="Pixels:{n}" DimensionOrder="XYZCT" '
        f'Type="uint16" SizeX="32" SizeY="32" SizeZ="{len(planes)}" SizeC="1" SizeT="1">'
        f'<Channel ID="Channel:{n}:0" SamplesPerPixel="1"/>'
        + "".join(locations.format(*pair) for pair in enumerate(planes))
        + "</Pixels></Image>"
        for n, planes in enumerate(images)
    )
    schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    for number, frame in enumerate(frames):
        xml = f'<OME xmlns="{schema}" UUID="urn:uuid:{number}">{body}</OME>'
        tifffile.imwrite(folder / f"{number}.ome.tif", frame, description=xml, metadata=None)


def test_ome_in_several_files_gives_the_image_that_the_file_is_part_of(tmp_path):
    source, clean = stack(4)
    write_ome_set(tmp_path, source, [[0], [1], [2, 3]])
    (tmp_path / "0.ome.tif").unlink()
    for number, name, planes in [(1, "well 1", 1), (3, "well 2", slice(2, 4))]:
        with tifffile.TiffFile(denoised(tmp_path / f"{number}.ome.tif")) as new:
            assert [(s.name, s.is_multifile) for s in new.series] == [(name, False)]
            assert_cleaned(new.asarray(), source[planes], clean[planes])
    (tmp_path / "2.ome.tif").unlink()
    assert "missing" in refusal(tmp_path / "3.ome.tif", "--overwrite")


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_channel_axis_of_unlabelled_stacks(tmp_path, channels, axis):
    source, clean = (np.moveaxis(array, 0, axis) for array in stack(channels, 2))
    tifffile.imwrite(tmp_path / "a.tif", source, photometric="minisblack")
    np.save(tmp_path / "b.npy", source)
    output = denoised(tmp_path / "a.tif", "--channel-axis", axis)
    assert_cleaned(tifffile.imread(output), source, clean)
    converted = denoised(tmp_path / "b.npy", "--channel-axis", axis, "--format", "tif")
    expected = tifffile.imread(output)
    expected = np.moveaxis(expected, 0, -1) if axis == 0 else expected
    np.testing.assert_array_equal(tifffile.imread(converted), expected)


def test_four_planes_are_frames_or_rgba_as_the_file_or_the_user_says(tmp_path):
    source, clean = stack(4)
    path, options = tmp_path / "a.tif", {"photometric": "rgb", "planarconfig": "separate"}
    tifffile.imwrite(path, source, **options)
    assert "--axes QYX for frames, or --axes SYX for RGBA" in refusal(path)
    assert_cleaned(tifffile.imread(denoised(path, "--axes", "zyx"))[3], source[3], clean[3])
    rgba = tifffile.imread(denoised(path, "--axes", "SYX", "--overwrite"))
    np.testing.assert_array_equal(rgba[3], source[3])
    tifffile.imwrite(path, source, metadata={"axes": "TYX"}, **options)
    assert_cleaned(tifffile.imread(denoised(path, "--overwrite"))[3], source[3], clean[3])


@pytest.mark.slow
@pytest.mark.parametrize("is_imagej", [True, False])
def test_stack_over_four_gigabytes_is_written_whole(tmp_path, is_imagej):
    options = {"imagej": is_imagej, "truncate": True, "metadata": {"axes": "TCYX", "unit": "um"}}
    source = tifffile.memmap(tmp_path / "a.tif", shape=(260, 2, 2048, 2048), dtype="u2", **options)
    source[-1, -1, -1, -1] = 7
    source.flush()
    with open_picture(tmp_path / "a.tif") as picture:
        write_picture(tmp_path / "b.tif", picture, picture.slabs())
    with tifffile.TiffFile(tmp_path / "a.tif") as old, tifffile.TiffFile(tmp_path / "b.tif") as new:
        assert (new.is_bigtiff, new.imagej_metadata) == (not is_imagej, old.imagej_metadata)
        assert new.series[0].axes == "TCYX"
    assert tifffile.memmap(tmp_path / "b.tif", mode="r")[-1, -1, -1, -1] == 7
    (tmp_path / "b.tif").unlink()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("marks_clipping", [False, True])
def test_grey_palette_shows_values_that_are_kept(tmp_path, dtype, marks_clipping):
    table = np.stack([np.linspace(0, 65535, np.iinfo(dtype).max + 1).astype(np.uint16)] * 3)
    table[2, 0] = table[0, 0] + 65535 * marks_clipping
    source = noisy(scene(), dtype=dtype)
    tifffile.imwrite(tmp_path / "a.tif", source, photometric="palette", colormap=table)
    with tifffile.TiffFile(denoised(tmp_path / "a.tif")) as new:
        np.testing.assert_array_equal(new.pages.first.colormap, table)
        assert_cleaned(new.asarray(), source, scene())


@pytest.mark.parametrize("suffix", ["tif", "png", "bmp"])
def test_shuffled_grey_palette_gives_one_channel(tmp_path, suffix):
    levels = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(levels).astype(np.uint8)[noisy(scene())])
    image.putpalette(np.repeat(levels, 3).tobytes())
    image.save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(fastlr.io.read(tmp_path / f"a.{suffix}").pixels, noisy(scene()))


def test_mask_page_hides_pixels_and_is_kept(tmp_path):
    valid = np.indices((64, 64))[0] > 20
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(noisy(scene()) * valid, metadata=None)
        writer.write(valid, subfiletype=4, photometric="mask", metadata=None)
    result = fastlr.io.read(denoised(tmp_path / "a.tif")).pixels
    np.testing.assert_array_equal(result.mask, ~valid)
    assert_cleaned(result.compressed(), noisy(scene())[valid], scene()[valid])


def test_every_tag_that_is_left_behind_is_named(tmp_path):
    tags = [(33550, "d", 3, (1, 1, 0), True), (50001, "I", 1, 8, True)]
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for time in "12":
            writer.write(noisy(scene()), description=time, extratags=tags, metadata=None)
    always = "the tags of its later pages, its 50001 tag"
    more = "the description, its ModelPixelScaleTag tag, "
    for format, lost in [("tif", f"TIFF: {always}"), ("npy", f"NumPy: {more}{always}")]:
        [record] = records("denoise", tmp_path / "a.tif", "--preset", "fast", "--format", format)
        assert record["notes"] == [f"not carried into {lost}"]


@pytest.mark.parametrize(("page", "tag"), [(0, "ImageLength"), (2, "ImageWidth")])
def test_damaged_pages_are_neither_dropped_nor_invented(tmp_path, page, tag):
    tifffile.imwrite(
        tmp_path / "a.tif",
        stack(page + 1)[0],
        compression="zlib",
        photometric="minisblack",
        metadata=None,
    )
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.filehandle.seek(file.pages[page].tags[tag].offset + (7 if page else 9))
        file.filehandle.write(b"\x7f")
    assert "cannot be read as TIFF" in refusal(tmp_path / "a.tif")


def test_no_file_of_an_ome_image_is_replaced(tmp_path):
    write_ome_set(tmp_path, stack(2)[0], [[0, 1]])
    options = "-o", tmp_path / "1.ome.tif", "--overwrite"
    assert "replace an input" in refusal(tmp_path / "0.ome.tif", *options)


def test_ome_header_without_a_uuid_is_matched_by_file_name(tmp_path):
    write_ome_set(tmp_path, stack(2)[0], [[0], [1]])
    path = tmp_path / "1.ome.tif"
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace(' UUID="urn:uuid:1"', ""))
    with tifffile.TiffFile(denoised(path)) as new:
        assert [series.name for series in new.series] == ["well 1"]
