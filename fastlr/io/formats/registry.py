"""The formats: how each is recognised, and what it can hold."""

import contextlib
import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Format:
    """A file format.

    Its module has a context manager ``read(path, select)`` and, if the format can be written,
    ``write(path, picture, slabs)``. Fields that hold several words separate them by spaces.

    Attributes
    ----------
    suffixes, input_suffixes
        The endings under which it is written, and those under which it is only read.
    extra
        The optional dependency that it needs.
    dtypes
        What it can hold; empty for any.
    colours
        What a format of one frame holds; empty for any array.
    holds
        The metadata that it takes from other formats, in the words of `fastlr.io.losses`.
    result
        The suffix of its results, if they are not of its own format.
    needs_original
        Whether it is written only from a file of the same format.
    """

    name: str
    module: str
    suffixes: str = ""
    signature: bytes = rb"(?!)"
    input_suffixes: str = ""
    extra: str = ""
    dtypes: str = ""
    colours: str = ""
    holds: str = ""
    result: str = ""
    needs_original: bool = False

    @property
    def suffix(self) -> str:
        return self.suffixes.split()[0]

    @property
    def code(self) -> Any:
        return importlib.import_module(f"fastlr.io.formats.{self.module}")

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Turn a missing library into the command that installs it."""
        try:
            yield
        except ModuleNotFoundError as error:
            if not self.extra:
                raise
            raise ValueError(
                f'{self.name} files need {error.name}: pip install "fastlr-denoise[{self.extra}]"'
            ) from error


_PHOTO = "icc exif xmp dpi comment"
_BYTES, _WORDS = "uint8", "uint8 uint16"
_NUMBERS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64"

# fmt: off
PNG = Format("PNG", "png", ".png", rb"\x89PNG", dtypes=_WORDS, colours="grey rgb alpha",
             holds=_PHOTO)
JPEG = Format("JPEG", "pillow", ".jpg .jpeg", rb"\xff\xd8", dtypes=_BYTES, colours="grey rgb cmyk",
              holds=_PHOTO, result=".png")
BMP = Format("BMP", "pillow", ".bmp", rb"BM....\0\0", dtypes=_BYTES, colours="grey rgb",
             holds="dpi")
WEBP = Format("WebP", "pillow", "", rb"RIFF....WEBP", ".webp", result=".png")
AVIF = Format("AVIF", "pillow", "", rb"....ftypavi[fs]", ".avif", result=".png")
HEIC = Format("HEIC", "heic", "", rb"....ftyphe[iv][cx]", ".heic .heif .hif", "heic", result=".png")
NETPBM = Format("PGM/PPM", "netpbm", ".pnm .pgm .ppm", rb"P[2356]\s", dtypes=_WORDS,
                colours="grey rgb", holds="comment peak")
TIFF = Format("TIFF", "tiff", ".tif .tiff .btf .tf8", rb"II[*+]\0|MM\0[*+]", ".lsm",
              holds=f"{_PHOTO} spacing channel_names nodata negative")
FITS = Format("FITS", "fits", ".fits .fit .fts .fits.gz .fits.fz", rb"SIMPLE  =", extra="fits",
              dtypes=_NUMBERS, holds="nodata")
DICOM = Format("DICOM", "dicom", ".dcm .dicom .ima", rb".{128}DICM", extra="dicom", result=".tif",
               needs_original=True)
NPY = Format("NumPy", "npy", ".npy", rb"\x93NUMPY")
MAT = Format("MAT", "mat", ".mat", rb"MATLAB \d", extra="mat", dtypes=_NUMBERS)
ZARR = Format("Zarr", "zarr_store", ".zarr", extra="zarr", holds="nodata")
HDF5 = Format("HDF5", "hdf5", ".h5 .hdf5 .nxs .nx5", rb"\x89HDF\r\n", extra="hdf5", holds="nodata")
NIFTI = Format("NIfTI", "nifti", ".nii .nii.gz", rb".{344}n\+1\0|....n\+2\0", extra="nifti",
               dtypes=_NUMBERS, holds="spacing")
MRC = Format("MRC", "mrc", ".mrc .mrcs .map .rec .st .ali .mrc.gz .map.gz", rb".{208}MAP[ \0]",
             extra="mrc", dtypes="int8 uint8 int16 uint16 float16 float32", holds="spacing")
ND2 = Format("ND2", "nikon", "", rb"\xda\xce\xbe\x0a", ".nd2", "nd2", result=".ome.tif")
CZI = Format("CZI", "zeiss", "", rb"ZISRAWFILE", ".czi", "czi", result=".ome.tif")
LIF = Format("LIF", "leica", "", rb"p\0\0\0....\*", ".lif", "lif", result=".ome.tif")
RAW = Format("camera raw", "raw", extra="raw", result=".tif", input_suffixes=(
    ".dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .srf .raf .orf .rw2 .pef .srw .kdc .dcr .mrw .3fr "
    ".iiq .erf .mef .mos .rwl"))
VIDEO = Format("video", "video", ".mkv .mp4 .m4v .mov .avi .webm",
               rb"RIFF....AVI |\x1a\x45\xdf\xa3|....ftyp(isom|mp4|qt)",
               ".mpg .mpeg .mts .m2ts .y4m", "video", _WORDS, needs_original=True)

# DICOM is first because its preamble may be a TIFF header.
FORMATS = (DICOM, PNG, JPEG, BMP, WEBP, AVIF, HEIC, NETPBM, TIFF, FITS, NPY, MAT, ZARR, HDF5, ND2,
           CZI, LIF, RAW, VIDEO, NIFTI, MRC)
# fmt: on
BY_NAME = {format.name: format for format in FORMATS}
WRITABLE = ", ".join(format.suffix for format in FORMATS if format.suffixes)
_BY_SUFFIX = {s: f for f in FORMATS for s in f"{f.suffixes} {f.input_suffixes}".split()}
_SUFFIX = re.compile(rf"(?<=.)(\.ome)?({'|'.join(map(re.escape, _BY_SUFFIX))})$", re.IGNORECASE)
_SHARED_SUFFIXES = (".map", ".rec", ".st", ".ali")  # other kinds of file have them too
_LONGEST_SIGNATURE = 348


def split_name(path: Path) -> tuple[str, str]:
    """A file's name as stem and image suffix, such as ".ome.tif"; the suffix may be empty."""
    match = _SUFFIX.search(path.name)
    return (path.name[: match.start()], match[0]) if match else (path.name, "")


def format_named(path: Path) -> Format | None:
    return _BY_SUFFIX.get(_plain_suffix(path))


def format_of_content(path: Path) -> Format | None:
    if path.is_dir():
        markers = ("zarr.json", ".zarray", ".zgroup")
        return ZARR if any((path / marker).is_file() for marker in markers) else None
    if path.exists() and not path.is_file():
        raise ValueError("it is a pipe or a device: save it as a file first")
    with path.open("rb") as file:
        start = file.read(_LONGEST_SIGNATURE)
    return next((f for f in FORMATS if re.match(f.signature, start, re.DOTALL)), None)


def format_of(path: Path) -> Format | None:
    """By content, else by name. Only the name tells a camera's raw file from a TIFF."""
    content, named = format_of_content(path), format_named(path)
    return named if (content, named) == (TIFF, RAW) else content or named


def format_to_write(path: Path) -> Format:
    format = format_named(path)
    if format is None or not is_writable(path):
        raise ValueError(f"cannot write {path.name}: end its name with {WRITABLE}")
    return format


def is_writable(path: Path) -> bool:
    format = format_named(path)
    return format is not None and _plain_suffix(path) in format.suffixes.split()


def is_ome_tiff(path: Path) -> bool:
    return format_named(path) is TIFF and split_name(path)[1].lower().startswith(".ome.")


def is_folder(path: Path) -> bool:
    """Whether it holds files, and is not itself an image."""
    try:
        return path.is_dir() and format_of_content(path) is not ZARR
    except PermissionError:
        return True


def is_image(path: Path) -> bool:
    """Whether an entry of a folder is meant as an image, be it sound or damaged."""
    try:
        if path.is_dir():
            return not is_folder(path)
        if path.exists() and not path.is_file():
            return False
        named = format_named(path)
        if named and _plain_suffix(path) not in _SHARED_SUFFIXES:
            return True
        # Scanners name DICOM files without a suffix.
        return path.name != "DICOMDIR" and format_of_content(path) is (named or DICOM)
    except OSError:
        return False


def _plain_suffix(path: Path) -> str:
    return split_name(path)[1].lower().removeprefix(".ome")
