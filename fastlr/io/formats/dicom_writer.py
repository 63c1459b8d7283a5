"""Writing DICOM: each file that was read, as a derived image of a new series."""

import datetime
import itertools
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmwrite
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from fastlr.io.formats.dicom_dataset import frame_count, load, padding_of, rescaling, stored_type
from fastlr.io.formats.registry import split_name
from fastlr.io.picture import Array, Picture
from fastlr.io.scaling import Scaling

_RUN = secrets.token_hex(16)  # so that the files of a series that one run writes stay a series
_DESCRIPTION = "denoised"
_LONGEST_DESCRIPTION = 64
_MOST_BYTES = 2**32 - 2
# These describe the old pixels or their encoding.
_OUTDATED = (
    "SmallestImagePixelValue", "LargestImagePixelValue", "SmallestPixelValueInSeries",
    "LargestPixelValueInSeries", "IconImageSequence", "ExtendedOffsetTable",
    "ExtendedOffsetTableLengths", "EncapsulatedPixelDataValueTotalLength", "MACParametersSequence",
    "InstanceCreatorUID",
)  # fmt: skip


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    """One file, or a folder of them if `picture.details` lists the files of a series."""
    if picture.retyped:
        raise ValueError("DICOM keeps its stored integers: write other values to a .tif")
    shape = picture.shape[picture.axes.index("Y") :]
    frames = (frame for slab in slabs for frame in slab.reshape(-1, *shape))
    if isinstance(picture.details, Path):
        _write_derived(path, picture.details, frames, _RUN)
        return
    path.mkdir()
    series = secrets.token_hex(16)
    stems = [split_name(source)[0] for source in picture.details]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number}_{stem}" for number, stem in enumerate(stems, 1)]
    for source, stem in zip(picture.details, stems, strict=True):
        _write_derived(path / f"{stem}_{_DESCRIPTION}.dcm", source, frames, series)


def _write_derived(path: Path, source: Path, frames: Iterator[Array], series: str) -> None:
    dataset = load(source)
    if dataset.get("ModalityLUTSequence") or "PixelRepresentation" not in dataset:
        raise ValueError("its values come from a table or are floats: write them to a .tif")
    is_grey = dataset.PhotometricInterpretation.startswith("MONOCHROME")
    if not is_grey:
        _make_rgb(dataset)
    padding, dtype = padding_of(dataset) if is_grey else None, stored_type(dataset)
    blank = None if padding is None else int(padding[0])
    count = frame_count(dataset)
    if (
        count * dataset.Rows * dataset.Columns * dataset.SamplesPerPixel * dtype.itemsize
        > _MOST_BYTES
    ):
        raise ValueError("uncompressed DICOM cannot hold more than 4 GB: write a .tif instead")
    with tempfile.TemporaryFile(dir=path.parent) as pixels:  # pydicom copies it in pieces
        for number, frame in enumerate(itertools.islice(frames, count)):
            if is_grey:
                scaling = Scaling(dtype, *rescaling(dataset, number), blank, dataset.BitsStored)
                frame = scaling.encode(frame)
            pixels.write(np.ascontiguousarray(frame, dtype).data)
        pixels.write(bytes(pixels.tell() % 2))
        pixels.seek(0)
        _mark_derived(dataset, series)
        dataset.add_new("PixelData", "OB" if dtype.itemsize == 1 else "OW", pixels)
        dcmwrite(path, dataset, enforce_file_format=True)


def _make_rgb(dataset: Any) -> None:
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 8, 8, 7
        for element in [element for element in dataset if "PaletteColor" in element.keyword]:
            del dataset[element.tag]
    dataset.PhotometricInterpretation, dataset.SamplesPerPixel = "RGB", 3
    dataset.PlanarConfiguration = dataset.PixelRepresentation = 0


def _mark_derived(dataset: Any, series: str) -> None:
    """What PS3.3 C.7.6.1.1.2 and C.12.4 ask of an image whose pixels have been changed."""
    for keyword in _OUTDATED:
        dataset.pop(keyword, None)
    is_enhanced = "PerFrameFunctionalGroupsSequence" in dataset
    if "SOPInstanceUID" in dataset and not is_enhanced:
        source = Dataset()
        source.ReferencedSOPClassUID = dataset.SOPClassUID
        source.ReferencedSOPInstanceUID = dataset.SOPInstanceUID
        dataset.SourceImageSequence = [source]
    kinds = np.atleast_1d(dataset.get("ImageType") or []).tolist()
    dataset.ImageType = ["DERIVED", "PRIMARY" if is_enhanced else "SECONDARY", *kinds[2:]]
    for element in dataset.iterall():  # which also parses each, as a new encoding needs
        if element.keyword == "FrameType":
            element.value = ["DERIVED", *element.value[1:]]
    earlier = dataset.get("DerivationDescription")
    dataset.DerivationDescription = "; ".join(filter(None, [earlier, "Denoised with fastlr"]))[
        -1024:
    ]
    room = _LONGEST_DESCRIPTION - len(_DESCRIPTION) - 1
    description = str(dataset.get("SeriesDescription") or "")[:room]
    dataset.SeriesDescription = f"{description} {_DESCRIPTION}".lstrip()
    old_series = str(dataset.get("SeriesInstanceUID") or generate_uid())
    dataset.SeriesInstanceUID = generate_uid(entropy_srcs=[series, old_series])
    dataset.SOPInstanceUID = generate_uid()
    now = datetime.datetime.now()
    dataset.InstanceCreationDate, dataset.InstanceCreationTime = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    dataset.preamble, dataset.file_meta = None, FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
