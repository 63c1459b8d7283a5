"""Cameras' raw files, through rawpy: the mosaic is what is denoised, and is then developed."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import rawpy
from PIL import ExifTags, Image, ImageCms

from fastlr.io.picture import Array, Picture, Tags, UnsuitableFile, check_memory, single_image

# sRGB in the camera's white balance. Nothing depends on the pixels, so a series stays alike.
_DEVELOPMENT = {
    "output_bps": 16,
    "gamma": (2.4, 12.92),
    "use_camera_wb": True,
    "no_auto_bright": True,
    "adjust_maximum_thr": 0.0,
}


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    with rawpy.RawPy() as raw, path.open("rb") as file:
        try:
            raw.open_buffer(file)
            check_memory((raw.sizes.raw_height, raw.sizes.raw_width))
            raw.unpack()
        except rawpy.LibRawError as error:  # whose message is in bytes
            raise ValueError(str(error).removeprefix("b").strip("'")) from error
        own_pixels, tags = _pixels(raw), _tags(raw)
        values = own_pixels.copy()

        def develop(denoised: Array) -> Picture:
            own_pixels[...] = denoised
            pixels = raw.postprocess(**_DEVELOPMENT)
            pixels = pixels if pixels.shape[2] == 3 else pixels[..., 0]
            own = tags if pixels.ndim == 3 else replace(tags, icc=None)
            return replace(single_image(pixels.shape, pixels.dtype, lambda: pixels), tags=own)

        yield Picture(
            values.shape,
            values.dtype,
            "YXS"[: values.ndim],
            lambda index: values,
            tags=tags,
            unkept=("the camera's tags, other than the exposure",),
            develop=develop,
        )


def _pixels(raw: Any) -> Array:
    """A view of LibRaw's own pixels. Only a colour mosaic has no axis of colours."""
    visible: Array = raw.raw_image_visible
    if visible.ndim == 3:  # demosaiced by the camera, as in linear DNG
        return visible[..., : raw.num_colors]
    if raw.raw_pattern.shape == (1, 1):
        return visible[..., None]
    if raw.raw_pattern.shape != (2, 2):
        raise UnsuitableFile("its mosaic is not Bayer's 2×2 (X-Trans, say): develop it first")
    return visible


def _tags(raw: Any) -> Tags:
    shot, names = raw.other, ExifTags.Base
    settings = {
        names.ISOSpeedRatings: min(round(shot.iso_speed), 65535),
        names.ExposureTime: shot.shutter_speed,
        names.FNumber: shot.aperture,
        names.FocalLength: shot.focal_length,
        names.DateTimeOriginal: shot.timestamp.year > 1970
        and f"{shot.timestamp:%Y:%m:%d %H:%M:%S}",
    }
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {code: value for code, value in settings.items() if value}
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return Tags(icc=profile, exif=exif.tobytes().removeprefix(b"Exif\0\0"))
