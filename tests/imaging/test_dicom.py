import io
import sys

import numpy as np
import pydicom
import pytest
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, JPEGLosslessSV1, RLELossless

from tellapart import DataError
from tellapart.formats.building import label_texts
from tellapart.imaging.batches import prepare, survey
from tellapart.imaging.decoding import decode, read_header
from tellapart.imaging.preparation import Preparation
from tests.formats.samples import encoded, noise, read

RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)


def dicom_file(pixels, bits=16, colours="MONOCHROME2", **tags):
    file = pydicom.Dataset()
    file.set_pixel_data(pixels, colours, bits)
    file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    file.update(tags)
    return file


def saved(file):
    file.save_as(output := io.BytesIO(), enforce_file_format=True)
    return output.getvalue()


def dicom(*arguments, **tags):
    return saved(dicom_file(*arguments, **tags))


def assert_ramp(data):
    assert np.abs(decode(data)[..., 0].astype(int) - RAMP).max() <= 1


def voi_table(entries, first, bits):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    table.add_new("LUTData", "OW", entries.astype("<u2").tobytes())
    return [table]


U16, I16 = RAMP.astype(np.uint16), RAMP.astype(np.int16)
CT = {"Modality": "CT", "RescaleSlope": 1}
WINDOW = {"WindowCenter": 128, "WindowWidth": 256}


@pytest.mark.parametrize(
    ("pixels", "tags"),
    [
        (RAMP, {"bits": 8}),
        (U16 * 16, {"bits": 12}),
        (U16 * 16, {"bits": 12, "WindowCenter": 0, "WindowWidth": 0}),
        (U16 * 16, {"bits": 12, "WindowCenter": None, "WindowWidth": None}),
        (4095 - U16 * 16, {"bits": 12, "colours": "MONOCHROME1"}),
        (I16 * 16 - 2048, {"bits": 12}),
        (U16 * 16, {**CT, "RescaleIntercept": -1024}),
        (I16 * 16 - 1024, {**CT, "RescaleIntercept": 0}),
        (U16 + 1024, {**CT, "RescaleIntercept": -1024, "WindowCenter": [128, 9], "WindowWidth": [256, 9]}),
        (255 - U16, {"colours": "MONOCHROME1", **WINDOW}),
        (255 - U16, {"RescaleSlope": -1, "RescaleIntercept": 255, **WINDOW}),
        (U16 * 4 + 100, {"VOILUTSequence": voi_table(np.arange(1024) // 4, 100, 8)}),
        (np.stack([RAMP, 255 - RAMP]), {"bits": 8}),
    ],
)
def test_grey_is_shown_as_a_viewer_shows_it(pixels, tags):
    assert_ramp(dicom(pixels, **tags))


def test_colour():
    pixels = noise(5, 7, 3)
    data = dicom(pixels, 8, "RGB")
    assert read_header(data) == (5, 7, 3, False)
    assert (decode(data) == pixels).all()


def test_a_compressed_file():
    file = dicom_file(U16 * 257)
    file.compress(RLELossless)
    assert_ramp(saved(file))


@pytest.mark.parametrize("syntax", [ImplicitVRLittleEndian, ExplicitVRLittleEndian])
def test_a_file_without_its_preamble(syntax):
    file = dicom_file(RAMP, 8, ImageType=["ORIGINAL", "PRIMARY"])
    del file.file_meta
    file.save_as(output := io.BytesIO(), implicit_vr=syntax.is_implicit_VR)
    assert_ramp(output.getvalue())


def test_a_set_gets_the_levels_that_its_pngs_would(tmp_path):
    results = []
    for kind, write in (("png", encoded), ("dicom", dicom)):
        for name, image in (("dim", U16 * 4), ("bright", U16 * 16)):
            (tmp_path / kind / name).mkdir(parents=True)
            (tmp_path / kind / name / "IM0001").write_bytes(write(image))
        dataset, rows = read(tmp_path / kind), np.arange(2)
        assert label_texts(dataset) == ["bright", "dim"]
        results.append(prepare(dataset, rows, Preparation(8, 32, 1, levels=survey(dataset, rows).levels)))
    assert (results[0].pixels == results[1].pixels).all()
    assert results[1].pixels.max(axis=(1, 2, 3)).tolist() == [254, 64]


def test_a_list_may_leave_out_the_suffix(tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.dcm").write_bytes(dicom(RAMP, 8))
    (tmp_path / "labels.csv").write_text("image,label\na,sick\nb,well\n")
    dataset = read(tmp_path / "labels.csv")
    assert label_texts(dataset) == ["sick", "well"]
    assert_ramp(dataset.originals[0])


def test_what_cannot_be_read_is_explained(monkeypatch):
    with pytest.raises(DataError, match="cut short"):
        decode(dicom(U16)[:-100])

    file = dicom_file(U16)
    file.file_meta.TransferSyntaxUID = JPEGLosslessSV1
    file.PixelData = pydicom.encaps.encapsulate([bytes(20)])
    with pytest.raises(DataError, match=r"JPEG Lossless.*pip install"):
        decode(saved(file))

    del file.PixelData
    with pytest.raises(DataError, match="without pixels"):
        decode(saved(file))

    data = dicom(U16)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(DataError, match=r"tellapart\[dicom\]"):
        decode(data)
