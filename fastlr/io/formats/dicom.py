"""Reading DICOM, through pydicom. Tags about the patient go into no other format."""

import contextlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.pixels import apply_color_lut, apply_modality_lut, iter_pixels, pixel_array
from pydicom.uid import DeflatedExplicitVRLittleEndian

from fastlr.io.access import in_sequence
from fastlr.io.formats.dicom_dataset import frame_count, group, load, padding_of, rescaling
from fastlr.io.formats.dicom_writer import write
from fastlr.io.picture import Array, Index, Picture, Step, Tags, UnsuitableFile, steps

__all__ = ["read", "write"]


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    dataset = load(path)
    if "Rows" not in dataset:
        raise ValueError("it holds no image")
    if dataset.BitsAllocated == 1:
        raise UnsuitableFile("it is a bilevel (1-bit) image, such as a segmentation")
    frames, photometric = frame_count(dataset), dataset.PhotometricInterpretation
    is_grey, is_palette = photometric.startswith("MONOCHROME"), photometric == "PALETTE COLOR"
    padding = padding_of(dataset) if is_grey else None

    def stored_frames() -> Generator[Array, None, None]:
        syntax = dataset.file_meta.TransferSyntaxUID
        if frames == 1:
            yield pixel_array(load(path, pixels=True))
        else:
            is_streamed = dataset.preamble and syntax != DeflatedExplicitVRLittleEndian
            yield from iter_pixels(path if is_streamed else load(path, pixels=True))

    def physical(stored: Array, frame: int) -> Array:
        if dataset.get("ModalityLUTSequence"):
            return np.asarray(apply_modality_lut(stored, dataset), np.float32)
        slope, intercept = rescaling(dataset, frame)
        return (stored * np.float64(slope) + intercept).astype(np.float32)

    def read_frame(index: Index) -> Array:
        frame = index[0] if index else 0
        stored = stored_frame(frame)
        if not is_grey:
            return _through_palette(stored, dataset) if is_palette else stored
        if padding is None:
            return physical(stored, frame)
        is_padding = (stored >= padding.min()) & (stored <= padding.max())
        return np.ma.masked_array(physical(stored, frame), is_padding)

    shape: tuple[int, ...] = (frames, dataset.Rows, dataset.Columns, 3)
    used = slice(0 if frames > 1 else 1, 3 if is_grey else 4)
    axes = ("TYXS" if "FrameTime" in dataset or "FrameTimeVector" in dataset else "ZYXS")[used]
    with in_sequence(stored_frames) as stored_frame:
        yield Picture(
            shape[used],
            np.dtype(
                np.float32 if is_grey else f"uint{8 if is_palette else dataset.BitsAllocated}"
            ),
            axes,
            read_frame,
            colour="negative" if photometric == "MONOCHROME1" else "grey" if is_grey else "rgb",
            nodata=None if padding is None else physical(padding, 0)[0].item(),
            tags=Tags(spacing=_spacing(dataset, axes)),
            details=path,
            native=("the DICOM tags",),
        )


def _through_palette(stored: Array, dataset: Any) -> Array:
    """The descriptor gives the entries' depth: 8 bits may lie in either half of a word."""
    entries, first, bits = dataset.RedPaletteColorLookupTableDescriptor
    indices = np.arange(first, first + (entries or 2**16))
    is_low = bits == 8 and apply_color_lut(indices, dataset).max() < 256
    colours = apply_color_lut(stored, dataset)[..., :3]
    return np.asarray(colours >> (0 if is_low else 8 * colours.itemsize - 8), np.uint8)


def _spacing(dataset: Any, axes: str) -> dict[str, Step]:
    measures = group(dataset, 0, "PixelMeasuresSequence")
    rows, columns = measures.get("PixelSpacing") or dataset.get("ImagerPixelSpacing") or (0, 0)
    slices = measures.get("SpacingBetweenSlices") or None
    found = {"Z": (slices, "mm"), "Y": (rows, "mm"), "X": (columns, "mm")}
    return steps(axes, found | {"T": (dataset.get("FrameTime") or None, "ms")})
