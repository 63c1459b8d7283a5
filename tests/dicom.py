"""DICOM files for the tests."""

import numpy as np
import pydicom
from pydicom import uid


def write_dicom(path, stored, photometric="MONOCHROME2", **attributes):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.PatientName = uid.CTImageStorage, "Secret^Name"
    dataset.set_pixel_data(stored, photometric, 8 * stored.itemsize)
    dataset.update(attributes)
    dataset.save_as(path, enforce_file_format=True)


def write_series(folder, volume, names, number=1, gap=2.5):
    """A complete CT series, in coronal slices whose names and numbers are out of order."""
    folder.mkdir(exist_ok=True)
    empty = "PatientID PatientBirthDate PatientSex ReferringPhysicianName AccessionNumber KVP"
    empty += " Manufacturer PositionReferenceIndicator AcquisitionNumber SliceThickness"
    shared = dict.fromkeys(empty.split()) | {
        "StudyInstanceUID": uid.generate_uid(), "SeriesInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": uid.generate_uid(), "StudyDate": "20200101", "StudyTime": "1200",
        "StudyID": "1", "Modality": "CT", "SeriesNumber": number, "SeriesDescription": "x" * 64,
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"], "PatientPosition": "HFS",
        "BodyPartExamined": "HEAD", "PixelSpacing": [0.5, 0.25], "RescaleType": "HU",
        "ImageOrientationPatient": [1, 0, 0, 0, 0, -1], "RescaleIntercept": -1024,
    }  # fmt: skip
    for depth, (stored, name) in enumerate(zip(volume, names, strict=True)):
        slope = 1 + depth % 2
        own = {"ImagePositionPatient": [0, gap * depth - 5, 0], "InstanceNumber": 99 - depth}
        stored = np.rint(stored / slope).astype(np.int16)
        write_dicom(folder / name, stored, RescaleSlope=slope, **shared, **own)
