"""Writing a picture in any format."""

import gzip
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fastlr.io.formats.registry import format_to_write
from fastlr.io.picture import Array, Picture, gather, marked

_GZIP_LEVEL = 1  # noisy values pack hardly better at the slower levels


def write_picture(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    """Write `slabs` with the layout and metadata of `picture`, which must fit the format."""
    format = format_to_write(path)
    if picture.develop:
        picture = picture.develop(gather(slabs, picture.outer_shape))
        slabs = picture.slabs()
    if picture.format != format.name:
        picture = replace(picture, details=None)
    if picture.nodata is not None:
        slabs = (_with_nodata(slab, picture.nodata, picture.details is None) for slab in slabs)
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    with format.installed():
        format.code.write(plain, picture, slabs)
    if plain != path:
        with plain.open("rb") as source, gzip.open(path, "wb", _GZIP_LEVEL) as packed:
            shutil.copyfileobj(source, packed)
        plain.unlink()


def _with_nodata(slab: Array, nodata: float, is_converted: bool) -> Array:
    """Only missing pixels get `nodata`. In their own format, they keep whatever mark they had."""
    missing = np.ma.getmaskarray(slab)
    values = marked(slab, missing, nodata)
    if not is_converted:
        np.copyto(values, np.asarray(slab), where=missing)
    return np.ma.masked_array(values, missing)
