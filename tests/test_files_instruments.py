"""MRC, HDF5, and the microscopes' own formats."""

import contextlib
import io
from types import SimpleNamespace

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile

import fastlr
from tests.command import FAST, assert_cleaned, denoised, noisy, records, refusal, scene
from tests.microscopes import write_czi, write_lif

CLEAN = 4 * scene(32, 48) + 100 * np.arange(6).reshape(3, 2, 1, 1)
STACK = noisy(CLEAN, 30, np.uint16)


@pytest.mark.parametrize("name", ["a.mrc", "a.map.gz"])
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_mrc_keeps_its_header_with_new_statistics(tmp_path, name, dtype):
    source = STACK[:, 0].astype(dtype)
    with mrcfile.new(tmp_path / name, source, "gzip" if name.endswith("gz") else None) as file:
        file.voxel_size, file.header.origin, file.header.exttyp = (1, 2, 3), (4, 5, 6), b"SERI"
        file.set_extended_header(np.frombuffer(b"tilt", "V1"))
    output = denoised(tmp_path / name)
    assert mrcfile.validate(output, io.StringIO())
    with mrcfile.open(output) as new:
        assert (new.voxel_size.item(), new.header.origin.item()) == ((1, 2, 3), (4, 5, 6))
        assert new.extended_header.tobytes() == b"tilt"
        assert_cleaned(new.data, source, CLEAN[:, 0])
    assert fastlr.io.read(output).spacing == {"X": (1, "Å"), "Y": (2, "Å"), "Z": (3, "Å")}


def test_imods_bytes_are_unsigned(tmp_path):
    mrcfile.write(tmp_path / "a.mrc", noisy(scene()).view(np.int8))
    with (tmp_path / "a.mrc").open("r+b") as file:
        file.seek(152)
        file.write(b"IMOD" + bytes(4))
    result = fastlr.io.read(denoised(tmp_path / "a.mrc")).pixels
    assert_cleaned(result, noisy(scene()), scene())


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_nexus_has_its_signal_replaced_under_every_name(tmp_path, dtype):
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        data = file.create_dataset(
            "entry/detector/raw", data=STACK, chunks=(2, 1, 16, 16), compression="gzip"
        )
        data.attrs["units"], file["entry/dark"], file["entry/plot/counts"] = "µGy", STACK[0], data
        file["entry/plot"].attrs.update(signal="counts", axes=["time", "channel", "y", "x"])
    output = denoised(tmp_path / "a.nxs", *["--dtype", "float32"] * (dtype == np.float32))
    assert fastlr.io.read(output).axes == "TCYX"
    with h5py.File(output) as file:
        data = file["entry/detector/raw"]
        assert (data, data.attrs["units"]) == (file["entry/plot/counts"], "µGy")
        assert (data.chunks, data.compression) == ((2, 1, 16, 16), "gzip")
        assert_cleaned(data[...], STACK.astype(dtype), CLEAN)
        np.testing.assert_array_equal(file["entry/dark"], STACK[0])


def test_hdf5_asks_which_dataset_and_keeps_missing_values(tmp_path):
    source = STACK[0].copy()
    source[:, :5] = 9
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["a"], file["g/b"], file["times"] = source, source, np.arange(9)
        file["g/b"].attrs["_FillValue"] = np.uint16([9])
    assert "--select with one of a, g/b" in refusal(tmp_path / "a.h5")
    with h5py.File(denoised(tmp_path / "a.h5", "--select", "/g/b")) as file:
        np.testing.assert_array_equal(file["g/b"][...] == 9, source == 9)
        assert_cleaned(file["g/b"][:, 5:], source[:, 5:], CLEAN[0, :, 5:])


@pytest.mark.parametrize("kind", ["link", "virtual", "storage"])
def test_the_files_behind_an_hdf5_file_are_never_written(tmp_path, kind):
    other = tmp_path / "other.h5"
    with h5py.File(other, "w") as file:
        file["data"] = STACK
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if kind == "link":
            file["data"] = h5py.ExternalLink(other, "data")
        elif kind == "virtual":
            layout = h5py.VirtualLayout(STACK.shape, STACK.dtype)
            layout[...] = h5py.VirtualSource("other.h5", "data", STACK.shape)
            file.create_virtual_dataset("data", layout)
        else:
            other.unlink()
            file.create_dataset("data", data=STACK, external=str(other))
    before = other.read_bytes()
    with h5py.File(denoised(tmp_path / "a.h5")) as file:
        assert_cleaned(file["data"][...], STACK, CLEAN)
    assert "replace an input" in refusal(tmp_path / "a.h5", "-o", other, "--overwrite")
    assert other.read_bytes() == before
    other.unlink()
    refusal(tmp_path / "a.h5", "--overwrite")


def assert_ome(record, axes, names, source=STACK, clean=CLEAN):
    assert record["output"].endswith("a_denoised.ome.tif")
    assert "acquisition settings" in record["notes"][0]
    with tifffile.TiffFile(record["output"]) as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert file.series[0].axes == axes
        assert [channel["Name"] for channel in pixels["Channel"]] == names
        assert pixels["PhysicalSizeX"] == pytest.approx(0.2)
        assert_cleaned(file.asarray(), source, clean)


def test_czi_scene_is_put_together_from_its_tiles(tmp_path):
    tiles = [
        ({"S": s, "Z": z, "C": c, "M": x // 24, "X": 500 * s + x}, STACK[z, c, :, x : x + 24] * s)
        for s, z, c in np.ndindex(2, 3, 2)
        for x in (0, 24)
    ]
    write_czi(tmp_path / "a.czi", tiles)
    assert "--select with one of 0, 1" in refusal(tmp_path / "a.czi")
    [record] = records("denoise", tmp_path / "a.czi", *FAST, "--select", 1)
    assert_ome(record, "CZYX", ["DAPI", "GFP"], STACK.swapaxes(0, 1), CLEAN.swapaxes(0, 1))


def test_lif_becomes_ome_tiff(tmp_path):
    write_lif(tmp_path / "a.lif", STACK)
    assert_ome(*records("denoise", tmp_path / "a.lif", *FAST), "ZCYX", ["Green", "Red"])


def test_nd2_positions_become_tiles(tmp_path, monkeypatch):
    """With a stand-in for the library's file, as nothing but Nikon's software writes ND2."""
    volume = SimpleNamespace(axesCalibrated=(True, True, False))
    channels = [
        SimpleNamespace(channel=SimpleNamespace(name=n), volume=volume) for n in ("α", "<&>")
    ]
    file = SimpleNamespace(
        sizes=dict(zip("PCYX", STACK.shape, strict=True)), shape=STACK.shape, dtype=STACK.dtype,
        read_frame=STACK.__getitem__, voxel_size=lambda: (0.2, 0.2, 1.0), experiment=[],
        metadata=SimpleNamespace(channels=channels),
    )  # fmt: skip
    monkeypatch.setattr("nd2.ND2File", lambda handle: contextlib.nullcontext(file))
    (tmp_path / "a.nd2").write_bytes(b"\xda\xce\xbe\x0a")
    assert_ome(*records("denoise", tmp_path / "a.nd2", *FAST), "RCYX", ["α", "<&>"])


@pytest.mark.parametrize("suffix", ["czi", "lif", "mrc", "h5", "nii", "nii.gz"])
@pytest.mark.parametrize("share", [0, 0.02, 0.7])
def test_file_that_is_cut_short_is_refused(tmp_path, suffix, share):
    path = tmp_path / f"a.{suffix}"
    if suffix == "czi":
        write_czi(path, [({"Z": z}, plane) for z, plane in enumerate(STACK[:, 0])])
    elif suffix == "lif":
        write_lif(path, STACK)
    else:
        fastlr.io.write(path, STACK)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert "cannot be read as" in refusal(path)
