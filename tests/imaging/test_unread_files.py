import pickle
import struct

import pytest

from tellapart import DataError
from tellapart.imaging.decoding import decode, read_header
from tests.formats.samples import encoded, noise


def tiff(bands, bits=16, colour_model=1, planar=False, number_kind=1):
    """A black image of 4x4 pixels."""
    size, colours = 16 * bands * bits // 8, 3 if colour_model == 2 else 1
    strips = bands if planar else 1
    tags = {
        256: [4],
        257: [4],
        258: [bits] * bands,
        262: [colour_model],
        273: [8 + strip * size // strips for strip in range(strips)],
        277: [bands],
        279: [size // strips] * strips,
        284: [2 if planar else 1],
        338: [0] * (bands - colours),
        339: [number_kind] * bands,
    }
    tags = {tag: struct.pack(f"<{len(values)}H", *values) for tag, values in tags.items() if values}
    body, table = bytes(size), struct.pack("<H", len(tags))
    for tag, values in tags.items():
        field = values.ljust(4, b"\0") if len(values) <= 4 else struct.pack("<I", 8 + len(body))
        table += struct.pack("<HHI", tag, 3, len(values) // 2) + field
        body += values
    return b"II*\0" + struct.pack("<I", 8 + len(body)) + body + table + bytes(4)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (tiff(13), "13 bands of 16-bit integers"),
        (tiff(13, planar=True), "13 bands"),  # Pillow would give the first band alone
        (tiff(5, 8, colour_model=2), "5 bands"),
        (tiff(3, 32, colour_model=2, number_kind=3), "3 bands of 32-bit floats"),
        (tiff(1, 64, number_kind=3), "1 band of 64-bit floats"),
        (b"%PDF-1.7\n", "PDF"),
        (b"\0\0\0\x18ftypmp42" + bytes(20), "video"),
        (b'<?xml version="1.0"?>\n<svg xmlns="x"/>', "SVG"),
        (bytes(344) + b"n+1\0", "NIfTI"),
        (pickle.dumps([1, 2]), "pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sound_file_is_called_by_its_name(data, name, capfd):
    for read in (decode, read_header):
        with pytest.raises(DataError, match=f"{name}.*does not read") as refusal:
            read(data)
        assert "damaged" not in str(refusal.value)
    assert capfd.readouterr().err == ""


def test_other_tiffs_are_read_or_called_damaged():
    assert decode(tiff(3, 8, colour_model=2)).shape == (4, 4, 3)
    whole = encoded(noise(40, 40), "TIFF", compression="tiff_lzw")
    for length in (6, 100, len(whole) // 2):
        with pytest.raises(DataError, match="damaged"):
            decode(whole[:length])
