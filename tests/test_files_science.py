"""FITS, DICOM, NumPy, MAT and Zarr through the command."""

import sys

import h5py
import numpy as np
import pydicom
import pytest
import scipy.io
import tifffile
import xarray
import zarr
from astropy.io import fits
from zarr.storage import LocalStore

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
from tests.dicom import write_dicom

HOLE = np.s_[10:20, 10:30]


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "u4", "i8", "f4", "f8"])
def test_fits_keeps_type_header_and_tables(tmp_path, dtype):
    clean = scene() - (128 if dtype == "i1" else 0)
    source = noisy(clean, dtype=dtype)
    image = fits.PrimaryHDU(source, fits.Header([("OBJECT", "M 13", "target"), ("CDELT1", 0.002)]))
    table = fits.BinTableHDU(np.rec.fromarrays([[1.5, 2.5]], names="flux"))
    fits.HDUList([image, table]).writeto(tmp_path / "a.fits", checksum=True)
    output = denoised(tmp_path / "a.fits")
    with fits.open(tmp_path / "a.fits") as old, fits.open(output) as new:
        assert [unit.verify_checksum() for unit in new] == [1, 1]
        assert "fastlr" in str(new[0].header["HISTORY"])
        del new[0].header["HISTORY"]
        ignored = ["CHECKSUM", "DATASUM"]
        difference = fits.HeaderDiff(old[0].header, new[0].header, ignore_keywords=ignored)
        assert difference.identical, difference.report()
        assert list(new[1].data["flux"]) == [1.5, 2.5]
        assert_cleaned(new[0].data, source, clean)


@pytest.mark.parametrize(
    "scaling", [{}, {"BZERO": 32768}, {"BSCALE": 0.25, "BZERO": 100.0}], ids=str
)
def test_fits_blank_stays_and_sigma_is_physical(tmp_path, scaling):
    source = noisy(scene(), dtype=np.int16)
    source[HOLE] = -32768
    image = fits.PrimaryHDU(source)
    image.header.update(scaling, BLANK=-32768)
    image.writeto(tmp_path / "a.fits")
    [record] = records("denoise", tmp_path / "a.fits", "--preset", "fast")
    assert record["sigma"] == pytest.approx(10 * scaling.get("BSCALE", 1), rel=0.15)
    result, header = fits.getdata(record["output"], header=True, do_not_scale_image_data=True)
    valid = source != -32768
    assert {key: header[key] for key in scaling} == scaling
    np.testing.assert_array_equal(result != header["BLANK"], valid)
    assert_cleaned(result[valid], source[valid], scene()[valid])
    floats = fits.getdata(denoised(tmp_path / "a.fits", "--dtype", "float32", "--overwrite"))
    np.testing.assert_array_equal(np.isfinite(floats), valid)
    physical = scene() * scaling.get("BSCALE", 1) + scaling.get("BZERO", 0)
    assert error(floats[valid], physical[valid]) < 6


def test_fits_extensions_need_a_choice_and_the_rest_stay(tmp_path):
    cube = noisy(np.stack([scene(), scene().T]), dtype=np.float32)
    cube[0][HOLE] = np.nan
    counts = noisy(100 * scene(), dtype=np.uint16)
    units = [fits.ImageHDU(cube, name="SCI"), fits.CompImageHDU(counts, name="RAW")]
    fits.HDUList([fits.PrimaryHDU(), *units, fits.ImageHDU(counts)]).writeto(tmp_path / "a.fits")
    assert "one of SCI, RAW, 3" in refusal(tmp_path / "a.fits")
    with fits.open(denoised(tmp_path / "a.fits", "--select", "sci")) as new:
        np.testing.assert_array_equal(np.isnan(new["SCI"].data), np.isnan(cube))
        assert_cleaned(new["SCI"].data[1], cube[1], scene().T)
        for other in new[2:]:
            np.testing.assert_array_equal(other.data, counts)


@pytest.mark.parametrize("name", ["a.fits.gz", "a.fits.fz"])
def test_compressed_fits(tmp_path, name):
    source = noisy(scene(), dtype=np.uint16)
    unit = (fits.CompImageHDU if name.endswith("fz") else fits.ImageHDU)(source)
    fits.HDUList([fits.PrimaryHDU(), unit]).writeto(tmp_path / name)
    assert_cleaned(fits.getdata(denoised(tmp_path / name)), source, scene())


def test_colour_mosaic_is_refused(tmp_path):
    fits.writeto(tmp_path / "a.fits", noisy(scene()), fits.Header([("BAYERPAT", "RGGB")]))
    assert "demosaic" in refusal(tmp_path / "a.fits")


def test_dicom_becomes_rescaled_tiff_without_the_patient(tmp_path):
    stored = noisy(scene(), dtype=np.int16)
    stored[HOLE] = -2000
    path = tmp_path / "1.2.840.7"
    write_dicom(path, stored, RescaleSlope=2, RescaleIntercept=-1024, PixelSpacing=[0.5, 0.25])
    dataset = pydicom.dcmread(path)
    dataset.add_new("PixelPaddingValue", "SS", -2000)
    dataset.save_as(path)
    output, valid = denoised(tmp_path), stored != -2000
    assert output.name == "1.2.840.7_denoised.tif"
    assert b"Secret" not in output.read_bytes()
    with tifffile.TiffFile(output) as new:
        result = new.asarray()
        assert new.pages.first.get_resolution("millimeter") == pytest.approx((4, 2))
    assert (result[HOLE] == -5024).all()
    assert_cleaned(result[valid], np.float32(2 * stored - 1024)[valid], 2 * scene()[valid] - 1024)


def test_dicom_frames_have_their_own_rescaling(tmp_path):
    groups = [pydicom.Dataset(), pydicom.Dataset()]
    for group, intercept in zip(groups, (0, 500), strict=True):
        rescale = pydicom.Dataset()
        rescale.RescaleSlope, rescale.RescaleIntercept = 1, intercept
        group.PixelValueTransformationSequence = [rescale]
    stored = noisy(np.stack([scene(), scene()]), dtype=np.uint16)
    write_dicom(tmp_path / "a.dcm", stored, "MONOCHROME1", PerFrameFunctionalGroupsSequence=groups)
    with tifffile.TiffFile(denoised(tmp_path / "a.dcm")) as new:
        assert new.pages.first.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        assert error(new.asarray(), np.stack([scene(), scene() + 500])) < 6


def test_colour_dicom(tmp_path):
    source = noisy(colour_scene())
    write_dicom(tmp_path / "a.dcm", source, "RGB")
    assert_cleaned(tifffile.imread(denoised(tmp_path / "a.dcm")), source, colour_scene())


def test_missing_library_gives_the_install_command(tmp_path, monkeypatch):
    write_dicom(tmp_path / "a.dcm", noisy(scene()))
    for module in ("dicom", "dicom_dataset"):
        monkeypatch.delitem(sys.modules, f"fastlr.io.formats.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    assert 'pip install "fastlr-denoise[dicom]"' in refusal(tmp_path / "a.dcm")


def test_npy_channels_are_asked_for_and_may_be_on_any_axis(tmp_path):
    source = noisy(colour_scene(), dtype=">f8")
    np.save(tmp_path / "a.npy", np.asfortranarray(source))
    np.save(tmp_path / "b.npy", source.transpose(2, 0, 1))
    assert "--channel-axis" in refusal(tmp_path / "a.npy")
    last = np.load(denoised(tmp_path / "a.npy", "--channel-axis", -1))
    first = np.load(denoised(tmp_path / "b.npy", "--channel-axis", 0))
    assert_cleaned(last, source, colour_scene())
    np.testing.assert_array_equal(last, first.transpose(1, 2, 0))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((20, 20), complex), "complex"),
        (np.zeros(20), "not an image"),
        (np.zeros((0, 20)), "not an image"),
        (np.full((20, 20), None), "objects"),
    ],
)
def test_npy_that_is_no_image(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    assert cause in refusal(tmp_path / "a.npy")


@pytest.mark.parametrize("depth", [3, 5, 16])
def test_mat_image_is_the_first_two_axes(tmp_path, depth):
    clean = scene(48, 64)[..., None] + np.arange(depth)
    source = noisy(clean, dtype=np.float32)
    scipy.io.savemat(tmp_path / "a.mat", {"note": "run 7", "I": source, "par": {"gain": 2.0}})
    result = scipy.io.loadmat(denoised(tmp_path / "a.mat"), simplify_cells=True)
    assert (result["note"], result["par"]) == ("run 7", {"gain": 2.0})
    assert_cleaned(result["I"], source, clean)
    frames = tifffile.imread(denoised(tmp_path / "a.mat", "--format", "tif"))
    expected = result["I"] if depth == 3 else result["I"].transpose(2, 0, 1)
    assert error(frames, expected) < 2


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_mat_v73(tmp_path, dtype):
    clean, path = scene(48, 64), tmp_path / "a.mat"
    source = noisy(clean, dtype=np.uint16)
    with h5py.File(path, "w", userblock_size=512) as file:
        for name in "AB":
            file.create_dataset(name, data=source.T).attrs["MATLAB_class"] = np.bytes_("uint16")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert "one of A, B" in refusal(path)
    output = denoised(path, "--select", "B", *(["--dtype", "float32"] * (dtype == np.float32)))
    assert output.read_bytes()[:128] == path.read_bytes()[:128]
    with h5py.File(output) as file:
        np.testing.assert_array_equal(file["A"], source.T)
        assert file["B"].attrs["MATLAB_class"] == (b"uint16" if dtype == np.uint16 else b"single")
        assert_cleaned(file["B"][...].T, source.astype(dtype), clean)


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_keeps_chunks_and_attributes(tmp_path, version):
    clean = scene() + 5 * np.arange(7)[:, None, None]
    source, path = noisy(clean, dtype=np.uint16), str(tmp_path / "a.zarr")
    options = {"chunks": (3, 32, 48), "attributes": {"unit": "µm"}, "zarr_format": version}
    zarr.create_array(path, data=source, **options)
    result = zarr.open_array(denoised(tmp_path / "a.zarr"), mode="r")
    assert (result.chunks, dict(result.attrs)) == ((3, 32, 48), {"unit": "µm"})
    assert result.metadata.zarr_format == version
    assert_cleaned(result[...], source, clean)


@pytest.mark.parametrize("series", ["", "0/"])
@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_gets_a_new_pyramid(tmp_path, series, version):
    clean = np.broadcast_to(ramp(), (2, 2, 64, 64))
    source = noisy(clean, np.reshape([5, 20], (2, 1, 1, 1)), np.float32)
    path, axes = tmp_path / "a.ome.zarr", [{"name": name} for name in "czyx"]

    def attributes(*levels):
        pyramids = {"multiscales": [{"axes": axes, "datasets": [{"path": n} for n in levels]}]}
        return pyramids if version == 2 else {"ome": pyramids}

    zarr.create_group(path, path=series, zarr_format=version, attributes=attributes("0", "1"))
    for name, level in [("0", source), ("1", source[..., ::2, ::2])]:
        zarr.create_array(path, name=series + name, data=level, zarr_format=version)
    [record] = records("denoise", path, "--preset", "fast")
    assert record["sigma"] == pytest.approx([5, 20], rel=0.15)
    assert record["notes"] == []
    result = zarr.open_group(record["output"], path=series, mode="r")
    assert dict(result.attrs) == attributes("0", "1")
    assert_cleaned(result["0"][...], source, clean)
    means = result["0"][...].reshape(2, 2, 32, 2, 32, 2).mean((3, 5))
    np.testing.assert_allclose(result["1"][...], means, rtol=1e-6)


def test_absurd_zarr_is_refused(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(10**12, 64, 64), chunks=(1, 64, 64), dtype="u2")
    assert "limit is 100,000,000 frames" in refusal(tmp_path / "a.zarr")


@pytest.mark.parametrize("format", ["fits", "npy", "mat", "zarr"])
def test_conversion_keeps_the_values(tmp_path, format):
    tifffile.imwrite(tmp_path / "a.tif", noisy(np.stack([scene(), scene().T]), dtype=np.uint16))
    load = {
        "fits": fits.getdata,
        "npy": np.load,
        "mat": lambda path: scipy.io.loadmat(path)["I"].transpose(2, 0, 1),
        "zarr": zarr.load,
    }[format]
    expected = tifffile.imread(denoised(tmp_path / "a.tif"))
    np.testing.assert_array_equal(load(denoised(tmp_path / "a.tif", "--format", format)), expected)


@pytest.mark.parametrize("format", ["fits", "npy", "mat"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_file_that_is_cut_short_is_refused(tmp_path, format, share):
    np.save(tmp_path / "a.npy", noisy(np.stack([scene()] * 2), dtype=np.float32))
    path = denoised(tmp_path / "a.npy", "--format", format)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert "cannot be read as" in refusal(path)


def test_fits_extension_is_chosen_by_name_and_version(tmp_path):
    units = [fits.ImageHDU(noisy(scene()), name="SCI", ver=version) for version in (1, 2)]
    fits.HDUList([fits.PrimaryHDU(), *units]).writeto(tmp_path / "a.fits.gz")
    assert "one of SCI,1, SCI,2" in refusal(tmp_path / "a.fits.gz")
    output = denoised(tmp_path / "a.fits.gz", "--select", "[sci, 2]")
    assert output.read_bytes()[:2] == b"\x1f\x8b"
    assert_cleaned(fits.getdata(output, "SCI", 2), noisy(scene()), scene())
    np.testing.assert_array_equal(fits.getdata(output, "SCI", 1), noisy(scene()))


def test_mat_objects_are_copied_and_a_cut_variable_is_refused(tmp_path):
    path, flags = tmp_path / "a.mat", np.uint32([6, 8, 17, 0])  # the class of strings and tables
    scipy.io.savemat(path, {"I": noisy(scene())})
    opaque = np.uint32([14, 24]).tobytes() + flags.tobytes() + b"\1\0\4\0name"
    path.write_bytes(path.read_bytes() + opaque)
    assert denoised(path).read_bytes().endswith(opaque)
    scipy.io.savemat(path, {"I": noisy(scene()), "times": np.arange(100.0)})
    path.write_bytes(path.read_bytes()[:-50])
    assert "cut short" in refusal(path, "--overwrite")


@pytest.mark.filterwarnings("ignore:Consolidated")
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_xarray_store_keeps_its_coordinates_and_missing_values(tmp_path, version, dtype):
    values = noisy(np.stack([scene()] * 2, -1), dtype=float)
    values[HOLE] = np.nan
    source = xarray.Dataset({"v": (("lat", "lon", "band"), values)}, {"lat": np.arange(64) / 3})
    encoding = {"v": {"dtype": dtype, "_FillValue": -9999}}
    source.to_zarr(LocalStore(tmp_path / "a#1.zarr"), zarr_format=version, encoding=encoding)
    result = xarray.open_zarr(LocalStore(denoised(tmp_path / "a#1.zarr")), consolidated=True)
    assert result.lat.equals(source.lat)
    np.testing.assert_array_equal(np.isnan(result.v), np.isnan(values))
    assert error(result.v[20:], scene()[20:, :, None]) < 6


def test_zarr_2_keeps_its_compressor(tmp_path):
    packing = {"id": "zlib", "level": 7}
    zarr.create_array(tmp_path / "a.zarr", data=noisy(scene()), zarr_format=2, compressors=packing)
    assert zarr.open_array(denoised(tmp_path / "a.zarr")).compressors[0].get_config() == packing
