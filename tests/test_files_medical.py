"""DICOM series and derived images, and NIfTI."""

import gzip
import shutil
import subprocess

import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from pydicom import uid

import fastlr
from tests.command import FAST, assert_cleaned, denoised, error, noisy, records, refusal, run, scene
from tests.dicom import write_dicom, write_series

CLEAN = 4 * scene(48, 64) + 100 * np.arange(4)[:, None, None]
VOLUME = noisy(CLEAN, 30, np.int16)


@pytest.fixture
def series(tmp_path):
    write_series(tmp_path / "ct", VOLUME, ["c", "a.dcm", "d", "b"])
    return tmp_path / "ct"


def test_a_folder_is_one_volume_in_the_order_of_its_positions(series):
    image = fastlr.io.read(series)
    assert image.axes == "ZYX"
    assert image.spacing == {"Z": (2.5, "mm"), "Y": (0.5, "mm"), "X": (0.25, "mm")}
    np.testing.assert_allclose(image.pixels, VOLUME - 1024, atol=1)
    assert len(records("denoise", series, *FAST)) == 4  # each alone, with its result beside it
    output = denoised(series, "--stack")
    assert output == series.with_name("ct_denoised.tif")
    assert_cleaned(tifffile.imread(output), np.float32(VOLUME - 1024), CLEAN - 1024)
    volume = nibabel.load(denoised(series, "-o", series.with_name("a.nii.gz")))
    assert volume.header.get_zooms() == (0.25, 0.5, 2.5)
    np.testing.assert_array_equal(volume.get_fdata().T, tifffile.imread(output))


def test_a_derived_series_has_new_uids_and_the_same_geometry(series):
    [record] = records("denoise", series, *FAST, "--format", "dcm")
    assert "patient" in record["notes"][0]
    old = [pydicom.dcmread(path) for path in sorted(series.iterdir())]
    new = [pydicom.dcmread(path) for path in sorted(series.with_name("ct_denoised").iterdir())]
    assert len({each.SeriesInstanceUID for each in new} - {old[0].SeriesInstanceUID}) == 1
    assert len({each.SOPInstanceUID for each in old + new}) == 8
    for before, after in zip(old, new, strict=True):
        for keyword in ("ImagePositionPatient", "RescaleSlope", "StudyInstanceUID", "PatientName"):
            assert after[keyword] == before[keyword]
        assert after.ImageType == ["DERIVED", "SECONDARY", "AXIAL"]
        assert after.SeriesDescription == "x" * 55 + " denoised"
        assert after.SourceImageSequence[0].ReferencedSOPInstanceUID == before.SOPInstanceUID
    result = np.asarray(fastlr.io.read(record["output"]).pixels)
    assert_cleaned(result, np.float32(VOLUME - 1024), CLEAN - 1024)
    assert "--overwrite" in refusal(series, "--format", "dcm")
    denoised(series, "--format", "dcm", "--overwrite")


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
def test_a_derived_image_is_valid(series):
    output = denoised(series / "a.dcm", "--format", "dcm")
    report = subprocess.run(["dciodvfy", output], capture_output=True, text=True, check=False)
    assert "CTImage" in report.stderr
    assert "Error" not in report.stderr


def test_files_of_one_run_stay_one_series(series):
    results = records("denoise", *series.iterdir(), *FAST, "--format", "dcm")
    assert len({pydicom.dcmread(each["output"]).SeriesInstanceUID for each in results}) == 1


def test_several_series_need_a_choice_and_a_gap_is_noted(series):
    write_series(series, VOLUME[:2], ["e", "f"], number=7)
    assert "--select with one of 1, 7" in refusal(series, "--stack")
    (series / "a.dcm").unlink()
    [record] = records("denoise", series, *FAST, "--stack", "--select", 1)
    assert "unevenly spaced, by 2.5 to 5 mm" in record["notes"][0]


@pytest.mark.parametrize("share", [0.03, 0.07, 0.6])
def test_a_damaged_slice_is_named(series, share):
    data = (series / "a.dcm").read_bytes()
    (series / "a.dcm").write_bytes(data[: int(share * len(data))])
    assert "a.dcm" in refusal(series, "--stack")


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.ImplicitVRLittleEndian])
def test_frames_keep_their_stored_units_and_padding(tmp_path, syntax):
    stored, path = VOLUME.copy(), tmp_path / "a.dcm"
    stored[:, :8] = -2000
    write_dicom(path, stored, RescaleSlope=0.3, RescaleIntercept=7)
    dataset = pydicom.dcmread(path)
    dataset.add_new("PixelPaddingValue", "SS", -2000)
    if syntax.is_compressed:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    result = pydicom.dcmread(denoised(path, "--format", "dcm")).pixel_array
    assert (result[:, :8] == -2000).all()
    assert_cleaned(result[:, 8:], stored[:, 8:], CLEAN[:, 8:])


@pytest.mark.parametrize(("bits", "gain"), [(8, 1), (8, 256), (16, 257)])
def test_a_palette_is_read_at_its_depth(tmp_path, bits, gain):
    table = (gain * np.arange(256)).astype("<u2").tobytes()
    palette = {}
    for colour in ("Red", "Green", "Blue"):
        palette[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, bits]
        palette[f"{colour}PaletteColorLookupTableData"] = table
    write_dicom(tmp_path / "a.dcm", noisy(scene()), "PALETTE COLOR", **palette)
    result = pydicom.dcmread(denoised(tmp_path / "a.dcm", "--format", "dcm"))
    assert result.PhotometricInterpretation == "RGB"
    np.testing.assert_array_equal(fastlr.io.read(tmp_path / "a.dcm").pixels[..., 1], noisy(scene()))


def test_a_dose_without_a_preamble_is_in_gray(tmp_path):
    write_dicom(tmp_path / "a.dcm", VOLUME, DoseGridScaling=0.5)
    dataset = pydicom.dcmread(tmp_path / "a.dcm")
    del dataset.file_meta
    dataset.preamble = None
    dataset.save_as(tmp_path / "a.dcm", implicit_vr=True)
    np.testing.assert_array_equal(fastlr.io.read(tmp_path / "a.dcm").pixels, VOLUME / 2)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("name", "order"), [("a.nii", ">"), ("a.nii.gz", "<")])
def test_nifti_keeps_its_header_and_scaling(tmp_path, kind, name, order):
    affine = np.array([[0, -2, 0, 9], [1, 0, 0, 8], [0, 0, 3, 7], [0, 0, 0, 1]])
    image = kind(VOLUME.T[..., None], affine, kind.header_class(endianness=order), dtype=np.int16)
    image.header.set_slope_inter(0.5, 10)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"echo 2"))
    nibabel.save(image, tmp_path / name)
    old, new = nibabel.load(tmp_path / name), nibabel.load(denoised(tmp_path / name))
    assert (new.header, new.header.extensions) == (old.header, old.header.extensions)
    assert (new.dataobj.slope, new.dataobj.inter) == (0.5, 10)
    assert_cleaned(new.get_fdata().T[0], old.get_fdata().T[0], CLEAN / 2 + 10)
    floats = nibabel.load(denoised(tmp_path / name, "--dtype", "float32", "--overwrite"))
    assert error(floats.get_fdata(), new.get_fdata()) < 0.25
    assert fastlr.io.read(tmp_path / name).spacing["Z"].size == 3


def test_a_gzipped_file_with_a_wrong_checksum_is_refused(tmp_path):
    packed = bytearray(gzip.compress(nibabel.Nifti1Image(VOLUME, np.eye(4)).to_bytes()))
    packed[-6] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(packed)
    assert "CRC" in refusal(tmp_path / "a.nii.gz")


def test_slices_done_one_by_one_share_a_note_and_end_with_advice(series):
    lines = run("denoise", series, *FAST).stderr.splitlines()
    assert lines.count("  note: not carried into TIFF: the DICOM tags") == 1
    assert "more of the files: not carried into TIFF" in lines[-2]
    assert "pass --stack" in lines[-1]
