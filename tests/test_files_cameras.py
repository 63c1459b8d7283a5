"""Camera raw, WebP, AVIF, HEIC and video."""

import io
import struct
from fractions import Fraction

import av
import imagecodecs
import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import ExifTags, Image, ImageOps
from scipy.ndimage import gaussian_filter

import fastlr
from tests.command import FAST, colour_scene, denoised, error, noisy, records, refusal, scene
from tests.microscopes import BLACK, WHITE, write_dng
from tests.test_files_photos import PROFILE


def developed(path):
    fastlr.io.write(path.with_suffix(".tif"), fastlr.io.read(path))
    return tifffile.imread(path.with_suffix(".tif"))


@pytest.mark.filterwarnings("ignore:not carried")
@pytest.mark.parametrize("photons", [30, 1000])
def test_denoising_a_mosaic_beats_denoising_the_developed_picture(tmp_path, photons):
    light = (skimage.data.coffee()[100:292, 200:392] / 255) ** 2.2
    write_dng(tmp_path / "clean.dng", light)
    write_dng(tmp_path / "a.dng", light, photons)
    clean, source = developed(tmp_path / "clean.dng"), developed(tmp_path / "a.dng")
    before = tifffile.imread(denoised(tmp_path / "a.dng"))
    after = fastlr.denoise(source, channel_axis=-1, preset="fast")
    assert (before.dtype, before.shape) == (np.uint16, light.shape)
    assert error(clean / 65535, light ** (1 / 2.2)) < 0.04
    assert error(before, clean) < error(after, clean) < error(source, clean)
    assert photons > 30 or error(before, clean) < 0.5 * error(source, clean)
    assert "developed" in refusal(tmp_path / "a.dng", "--format", "npy")


def test_damaged_raw_file_is_refused(tmp_path):
    write_dng(tmp_path / "a.dng", np.ones((64, 64, 3)))
    (tmp_path / "a.dng").write_bytes((tmp_path / "a.dng").read_bytes()[:4000])
    assert "cannot be read as camera raw" in refusal(tmp_path / "a.dng")


@pytest.mark.parametrize("suffix", ["webp", "avif"])
def test_photo_becomes_an_upright_png_with_its_tags(tmp_path, suffix):
    path, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Model: "Box"})
    options = {"exif": exif, "icc_profile": PROFILE, "quality": 95}
    Image.fromarray(noisy(colour_scene(32, 48), 3)).save(path, **options)
    with Image.open(path) as old, Image.open(denoised(path)) as new:
        assert (new.format, new.info["icc_profile"]) == ("PNG", PROFILE)
        assert new.getexif()[ExifTags.Base.Model] == "Box"
        assert error(new, np.asarray(ImageOps.exif_transpose(old))) < 6
    path.write_bytes(path.read_bytes()[:-300])
    assert "cannot be read as" in refusal(path, "--overwrite")


@pytest.mark.parametrize("clean", [scene(), colour_scene()], ids=["grey", "rgb"])
@pytest.mark.parametrize("bits", [10, 12])
def test_deep_avif_keeps_its_depth(tmp_path, bits, clean):
    source = noisy(clean * 2 ** (bits - 8), dtype=np.uint16)
    (tmp_path / "a.avif").write_bytes(imagecodecs.avif_encode(source, 100, bitspersample=bits))
    pixels = np.atleast_3d(fastlr.io.read(tmp_path / "a.avif").pixels)
    assert error(pixels / 65535 * (2**bits - 1), np.atleast_3d(source)) < 0.1


def write_heic(path, pixels, layout):
    """One HEVC frame as a HEIF item, with a profile and a quarter turn against the clock."""
    movie = io.BytesIO()
    with av.open(movie, "w", format="mp4") as file:
        stream = file.add_stream("libx265", 1, {"x265-params": "qp=4:log-level=none"})
        context = stream.codec_context
        (context.height, context.width), context.pix_fmt = pixels.shape[:2], layout
        file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")) + stream.encode())
    with av.open(io.BytesIO(movie.getvalue())) as file:
        settings, data = file.streams[0].codec_context.extradata, bytes(next(file.demux()))

    def box(kind, layout="", *fields):
        body = struct.pack(f">{layout}", *fields) if isinstance(layout, str) else layout
        return struct.pack(">I", 8 + len(body)) + kind + body

    start = box(b"ftyp", b"heic\0\0\0\0mif1heic")
    properties = box(b"hvcC", settings) + box(b"ispe", "4xII", *pixels.shape[1::-1])
    properties += box(b"colr", b"prof" + PROFILE) + box(b"irot", b"\1")
    parts = [
        box(b"hdlr", "8x4s13x", b"pict"),
        box(b"pitm", "4xH", 1),
        box(b"iloc", "4xBxHHHHII", 0x44, 1, 1, 0, 1, len(start) + 8, len(data)),
        box(b"iinf", b"\0\0\0\0\0\1" + box(b"infe", "B3xH2x4sx", 2, 1, b"hvc1")),
        box(b"iprp", box(b"ipco", properties) + box(b"ipma", "4xIH5B", 1, 1, 4, 0x81, 2, 3, 0x84)),
    ]
    path.write_bytes(start + box(b"mdat", data) + box(b"meta", bytes(4) + b"".join(parts)))


@pytest.mark.parametrize(("layout", "dtype"), [("yuv420p", np.uint8), ("yuv420p10le", np.uint16)])
def test_heic_becomes_an_upright_png_of_its_depth(tmp_path, layout, dtype):
    clean, path = np.dstack([scene(64, 90)] * 3), tmp_path / "a.heic"
    write_heic(path, np.dstack([noisy(scene(64, 90))] * 3), layout)
    result = fastlr.io.read(denoised(path))
    assert (result.pixels.dtype, result.metadata) == (dtype, {"icc": PROFILE})
    assert error(result.pixels / np.iinfo(dtype).max * 255, np.rot90(clean)) < 6
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut short" in refusal(path, "--overwrite")


def write_video(path, frames, codec="libx264", layout="yuv420p", options=None):
    """At 30000/1001 frames a second, turned by a quarter, and with a tone."""
    with av.open(path, "w", options=options) as file:
        video = file.add_stream(
            codec, Fraction(30000, 1001), {"crf": "5"} if "264" in codec else {}
        )
        context = video.codec_context
        (context.height, context.width), context.pix_fmt = frames.shape[1:3], layout
        video.set_display_rotation(90)
        context.sample_aspect_ratio = Fraction(4, 3)
        sound = file.add_stream("mp3" if path.suffix == ".avi" else "aac", 48000, layout="mono")
        for frame in frames:
            file.mux(
                video.encode(
                    av.VideoFrame.from_ndarray(frame, "rgb24" if frame.ndim == 3 else layout)
                )
            )
        tone = np.sin(np.arange(1600 * len(frames), dtype=np.float32) / 9)[None]
        samples = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
        samples.sample_rate, samples.pts = 48000, 0
        file.mux(video.encode() + sound.encode(samples) + sound.encode())


def contents_of(path):
    with av.open(path) as file:
        sound = [bytes(packet) for packet in file.demux(audio=0)]
    with av.open(path) as file:
        frames, rate = list(file.decode(video=0)), file.streams.video[0].guessed_rate
        aspect = file.streams.video[0].display_aspect_ratio
        planes = np.array([frame.to_ndarray() for frame in frames])
        return planes, (
            sound,
            rate,
            str(aspect),
            [(f.time, f.rotation, f.format.name) for f in frames],
        )


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "mov"])
def test_video_keeps_its_timing_and_sound_and_is_nearly_lossless(tmp_path, suffix):
    clean = np.array([np.roll(colour_scene(48, 64), n, 1) for n in range(8)])
    path = tmp_path / f"a.{suffix}"
    write_video(path, noisy(clean))
    planes, facts = contents_of(path)
    same, same_facts = contents_of(denoised(path, "--sigma", 0, "--impulses", "no"))
    assert same_facts == facts
    assert error(same, planes) < 1.5
    write_video(tmp_path / "clean.mp4", clean.astype(np.uint8))
    truth = contents_of(tmp_path / "clean.mp4")[0]
    result = contents_of(denoised(path, "--sigma", 8, "--overwrite"))[0]
    assert error(result, truth) < 0.6 * error(planes, truth)


@pytest.mark.parametrize("suffix", ["mkv", "avi"])
@pytest.mark.parametrize(("layout", "dtype"), [("gray", np.uint8), ("gray16le", np.uint16)])
def test_lossless_video_stays_lossless(tmp_path, layout, dtype, suffix):
    frames = noisy(np.stack([scene(31, 45)] * 3) * (np.iinfo(dtype).max // 255), 40, dtype)
    write_video(tmp_path / f"a.{suffix}", frames, "ffv1", layout)
    image = fastlr.io.read(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(image.pixels[::-1], frames[::-1])
    fastlr.io.write(tmp_path / f"b.{suffix}", image)
    np.testing.assert_array_equal(contents_of(tmp_path / f"b.{suffix}")[0], frames)
    options = *FAST, "--format", "tif", "--sigma", 40
    [record] = records("denoise", tmp_path / f"a.{suffix}", *options)
    assert record["notes"] == ["not carried into TIFF: the sound"]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
@pytest.mark.parametrize("share", [0, 0.3, 0.6])
def test_video_that_is_cut_short_is_refused(tmp_path, suffix, share):
    path = tmp_path / f"a.{suffix}"
    options = {"movflags": "faststart"} if suffix == "mp4" else None
    write_video(path, noisy(np.stack([colour_scene(32, 32)] * 20)), options=options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert "cannot be read as video" in refusal(path)


@pytest.mark.parametrize("photons", [100, 1000])
def test_a_sensors_gain_is_found_under_texture_that_its_planes_undersample(tmp_path, photons):
    rng = np.random.default_rng(0)
    texture = 0.3 + gaussian_filter(rng.normal(0, 0.2, (256, 256)), 1.2)
    light = (texture * np.linspace(0.1, 1.5, 256))[..., None] * [0.6, 1, 0.8]
    write_dng(tmp_path / "a.dng", light.clip(0, 1), photons)
    [record] = records("estimate", tmp_path / "a.dng")
    gain = fastlr.NoiseModel.from_dict(record["noise"][0]).gain
    assert gain == pytest.approx((WHITE - BLACK) / photons, rel=0.25)


@pytest.mark.parametrize(("side", "photons"), [(24, 100), (256, None)])
def test_a_tiny_or_blank_mosaic_is_developed_all_the_same(tmp_path, side, photons):
    write_dng(tmp_path / "a.dng", np.full((side, side, 3), 0.214), photons)  # sRGB's middle grey
    assert tifffile.imread(denoised(tmp_path / "a.dng")).mean() == pytest.approx(32768, rel=0.05)
