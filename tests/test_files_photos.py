"""PNG, JPEG, BMP and PGM/PPM through the command."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

import fastlr
from tests.command import (
    assert_cleaned,
    colour_scene,
    denoised,
    error,
    noisy,
    records,
    refusal,
    scene,
)

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ALPHA = np.resize(np.uint8([0, 128, 255, 255, 255]), (64, 64))


def decode(path):
    return imagecodecs.png_decode(path.read_bytes())


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


@pytest.mark.parametrize("clean", [scene(), colour_scene()], ids=["grey", "rgb"])
@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 257)])
def test_png_keeps_its_depth(tmp_path, clean, dtype, scale):
    source = noisy(scale * clean, scale * 10, dtype)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(source))
    result = decode(denoised(tmp_path / "a.png"))
    assert_cleaned(result, source, scale * clean)
    assert dtype == np.uint8 or len(np.unique(result)) > 256


@pytest.mark.parametrize("clean", [scene()[..., None], colour_scene()], ids=["grey", "rgb"])
def test_alpha_is_untouched_among_impulses(tmp_path, clean):
    colour = noisy(clean)
    colour[np.random.default_rng(1).random(colour.shape) < 0.1] = 255
    Image.fromarray(np.dstack([colour, ALPHA])).save(tmp_path / "a.png")
    result = decode(denoised(tmp_path / "a.png", "--impulses", "yes", "--impulse-mask"))
    np.testing.assert_array_equal(result[..., -1], ALPHA)
    assert_cleaned(result[..., :-1], colour, clean)
    assert not tifffile.imread(tmp_path / "a_denoised_impulses.tif")[..., -1].any()


def test_transparent_palette_becomes_rgba(tmp_path):
    image = Image.fromarray(noisy(colour_scene())).quantize(256)
    opacity = np.resize(np.uint8([0, 128, 255]), 256)
    image.save(tmp_path / "a.png", transparency=opacity.tobytes())
    result = decode(denoised(tmp_path / "a.png"))
    np.testing.assert_array_equal(result[..., 3], opacity[np.asarray(image)])
    assert_cleaned(result[..., :3], np.asarray(image.convert("RGB")), colour_scene())


@pytest.mark.parametrize("suffix", [".bmp", ".tif"])
def test_palette_is_read_as_it_looks(tmp_path, suffix):
    image = Image.fromarray(noisy(colour_scene())).quantize(256)
    image.save(tmp_path / f"a{suffix}")
    output = denoised(tmp_path / f"a{suffix}")
    assert output.name == "a_denoised.png"
    assert_cleaned(decode(output), np.asarray(image.convert("RGB")), colour_scene())


def test_png_keeps_its_chunks(tmp_path):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("Title", "Größe")
    info.add(b"gAMA", struct.pack(">I", 100_000))
    options = {"pnginfo": info, "icc_profile": PROFILE, "dpi": (254, 127)}
    Image.fromarray(noisy(colour_scene())).save(tmp_path / "a.png", **options)
    with Image.open(tmp_path / "a.png") as old, Image.open(denoised(tmp_path / "a.png")) as new:
        assert new.info == old.info


@pytest.mark.parametrize("suffix", [None, ".jpg", ".tif", ".bmp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photo_displays_the_same_way_up(tmp_path, orientation, suffix):
    clean = colour_scene(32, 48)
    clean[:8, :8] = (250, 10, 10)
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: orientation, ExifTags.Base.Model: "Box"})
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ISOSpeedRatings: 6400}
    options = {"exif": exif, "icc_profile": PROFILE, "quality": 95}
    Image.fromarray(noisy(clean, 3)).save(tmp_path / "a.jpg", **options)
    output = denoised(tmp_path / "a.jpg", *(["-o", tmp_path / f"b{suffix}"] if suffix else []))
    assert output.suffix == (suffix or ".png")
    with Image.open(tmp_path / "a.jpg") as old, Image.open(output) as new:
        if suffix != ".bmp":
            assert new.info["icc_profile"] == PROFILE
            assert new.getexif()[ExifTags.Base.Model] == "Box"
            assert new.getexif().get_ifd(ExifTags.IFD.Exif) == exif[ExifTags.IFD.Exif]
        assert error(ImageOps.exif_transpose(new), np.asarray(ImageOps.exif_transpose(old))) < 6


def test_jpeg_that_is_asked_for_has_high_quality(tmp_path):
    Image.fromarray(noisy(colour_scene())).save(tmp_path / "a.png")
    jpeg = denoised(tmp_path / "a.png", "--format", "jpg")
    assert error(pixels(jpeg), pixels(denoised(tmp_path / "a.png"))) < 1.5


def test_cmyk_jpeg_becomes_cmyk_tiff(tmp_path):
    clean = np.dstack([colour_scene(), scene()])
    image = Image.frombytes("CMYK", (64, 64), noisy(clean).tobytes())
    image.save(tmp_path / "a.jpg", quality=100)
    with Image.open(denoised(tmp_path / "a.jpg")) as result:
        assert (result.format, result.mode) == ("TIFF", "CMYK")
        assert_cleaned(np.asarray(result), noisy(clean), clean)


@pytest.mark.parametrize("suffix", [".bmp", ".pgm", ".PNG"])
def test_format_stays(tmp_path, suffix):
    Image.fromarray(noisy(scene())).save(tmp_path / f"a{suffix}")
    output = denoised(tmp_path / f"a{suffix}")
    assert output.name == f"a_denoised{suffix}"
    assert_cleaned(pixels(output), noisy(scene()), scene())


def test_misnamed_file_is_read_by_its_content(tmp_path):
    Image.fromarray(noisy(scene())).save(tmp_path / "a.jpg", "PNG")
    assert_cleaned(decode(denoised(tmp_path / "a.jpg")), noisy(scene()), scene())


@pytest.mark.parametrize("is_text", [False, True])
def test_twelve_bit_ppm_keeps_values_and_white_level(tmp_path, is_text):
    clean = 16 * colour_scene()
    source = noisy(clean, 100, ">u2")
    body = " ".join(map(str, source.flat)).encode() if is_text else source.tobytes()
    header = b"\n# by hand\n64 64\n4095\n"
    (tmp_path / "a.ppm").write_bytes((b"P3" if is_text else b"P6") + header + body)
    start, _, body = denoised(tmp_path / "a.ppm").read_bytes().partition(header)
    assert start == b"P6"
    assert_cleaned(np.frombuffer(body, ">u2").reshape(source.shape), source, clean)


@pytest.mark.parametrize(
    ("source", "output", "cause"),
    [
        (np.zeros((32, 32), np.uint16), "b.jpg", "uint16 values"),
        (np.zeros((32, 32), np.float32), "b.png", "float32 values"),
        (np.zeros((32, 32), np.int16), "b.png", "int16 values"),
        (np.zeros((2, 32, 32), np.uint8), "b.png", "a stack"),
        (np.zeros((32, 32, 4), np.uint8), "b.jpg", "alpha"),
        (np.zeros((32, 32, 3), np.uint8), "b.pgm", "colour"),
        (np.zeros((32, 32), np.uint8), "b.dcm", "cannot write"),
        (np.zeros((32, 32), np.uint8), "b.webp", "cannot write"),
    ],
)
def test_output_that_would_truncate_is_refused(tmp_path, source, output, cause):
    tifffile.imwrite(tmp_path / "a.tif", source)
    assert cause in refusal(tmp_path / "a.tif", "-o", tmp_path / output)


def test_what_a_format_drops_is_reported(tmp_path):
    Image.fromarray(noisy(colour_scene())).save(tmp_path / "a.png", icc_profile=PROFILE)
    [record] = records("denoise", tmp_path / "a.png", "--format", "npy", "--preset", "fast")
    assert record["notes"] == ["not carried into NumPy: the ICC profile"]


def test_bilevel_and_animated_images_are_refused(tmp_path):
    image = Image.fromarray(noisy(scene()))
    image.convert("1").save(tmp_path / "a.png")
    image.save(tmp_path / "b.png", save_all=True, append_images=[image.rotate(90)])
    assert "bilevel" in refusal(tmp_path / "a.png")
    assert "animated" in refusal(tmp_path / "b.png")


def test_absurd_size_is_refused(tmp_path):
    data = bytearray(imagecodecs.png_encode(noisy(scene())))
    data[16:24] = struct.pack(">II", 900_000, 900_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    (tmp_path / "b.pgm").write_bytes(b"P5 900000 900000 255 ...")
    assert "limit is 2,000,000,000" in refusal(tmp_path / "a.png")
    assert "limit is 2,000,000,000" in refusal(tmp_path / "b.pgm")


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".pgm", ".tif"])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_file_that_is_cut_short_is_refused(tmp_path, suffix, share):
    path = tmp_path / f"a{suffix}"
    Image.fromarray(noisy(scene())).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert "cannot be read as" in refusal(path)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_transparent_colour_becomes_alpha(tmp_path, dtype):
    source = noisy(scene(), dtype=dtype)
    Image.fromarray(source).save(tmp_path / "a.png", transparency=100)
    result = decode(denoised(tmp_path / "a.png"))
    np.testing.assert_array_equal(result[..., 1] == 0, source == 100)
    assert_cleaned(result[..., 0], source, scene())


def test_damaged_exif_does_not_stop_a_photo(tmp_path):
    Image.fromarray(noisy(scene())).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\xff\xff\0\0")
    assert decode(denoised(tmp_path / "a.jpg")).shape == (64, 64)


def test_corrupt_png_chunk_is_not_signed_again(tmp_path):
    info = PngImagePlugin.PngInfo()
    info.add_text("Exposure", "10 s")
    Image.fromarray(noisy(scene())).save(tmp_path / "a.png", pnginfo=info)
    (tmp_path / "a.png").write_bytes((tmp_path / "a.png").read_bytes().replace(b"10 s", b"90 s"))
    assert "checksum" in refusal(tmp_path / "a.png")


def test_pillows_size_limit_neither_applies_nor_changes(tmp_path, monkeypatch):
    Image.fromarray(noisy(scene())).save(tmp_path / "a.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert fastlr.io.read(tmp_path / "a.jpg").pixels.shape == (64, 64)
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize(
    "data",
    [
        b"P5\r2 1\r255\r\n\7",
        b"P5\r2 1\r255\r\n\7\r",
        b"P5\r\n2 1\r\n255\r\n\n\7",
        b"P2\n# a\n\n# b\n2 1\n255\n10 # c\n7",
    ],
)
def test_pgm_with_any_line_ends_and_comments(tmp_path, data):
    (tmp_path / "a.pgm").write_bytes(data)
    assert fastlr.io.read(tmp_path / "a.pgm").pixels.tolist() == [[10, 7]]


def test_pgm_white_level_is_not_lost_in_silence(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 64 64 100 " + (noisy(scene()) // 3).tobytes())
    [record] = records("denoise", tmp_path / "a.pgm", "--format", "png", "--preset", "fast")
    assert record["notes"] == ["not carried into PNG: that white is 100"]
