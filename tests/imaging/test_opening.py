import io
import struct
import subprocess
import sys
import warnings
import zlib

import pytest
from PIL import Image

from tellapart import DataError
from tellapart.imaging.decoding import decode, measure
from tests.formats.samples import encoded, noise

PACKED = zlib.compress(bytes(2**21))
AFTER_HEADER, BEFORE_END = 33, -12


@pytest.mark.parametrize("place", [AFTER_HEADER, BEFORE_END])
@pytest.mark.parametrize(
    "start", [b"iCCPprinter\0\0", b"zTXtComment\0\0", b"iTXtXML:com.adobe.xmp\0\1\0\0\0"]
)
def test_a_png_with_a_large_profile_or_text_is_read(start, place):
    pixels = noise(5, 7, 3)
    data, content = encoded(pixels), start + PACKED
    chunk = struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
    data = data[:place] + chunk + data[place:]
    assert measure(data) == pixels.shape
    assert (decode(data) == pixels).all()


def test_importing_leaves_pillow_and_the_warning_filters_alone():
    program = """
import warnings, numpy
from PIL import Image, PngImagePlugin
def settings():
    return Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK, list(warnings.filters)
before = settings()
import tellapart.imaging.batches, tellapart.formats
assert settings() == before
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def jpeg_header(height, width):
    data = encoded(noise(8, 8), "JPEG")
    place = data.index(b"\xff\xc0") + 5
    return data[:place] + struct.pack(">HH", height, width) + data[place + 4 :]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pillows_limit", [Image.MAX_IMAGE_PIXELS, None])
def test_our_limit_holds_and_pillows_is_left_as_it_was(pillows_limit, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillows_limit)
    filters = list(warnings.filters)
    assert measure(jpeg_header(10_000, 10_000)) == (10_000, 10_000, 1)
    assert measure(jpeg_header(12_500, 20_000)) == (12_500, 20_000, 1)
    with pytest.raises(DataError, match="limit of 250 megapixels"):
        measure(jpeg_header(12_501, 20_000))
    assert (Image.MAX_IMAGE_PIXELS, warnings.filters) == (pillows_limit, filters)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_damaged_metadata_is_passed_over_in_silence(kind):
    data = encoded(noise(8, 8, 3), kind, exif=b"Exif\0\0II*\0\x08\0\0\0\x05\0")
    with pytest.warns(UserWarning, match="EXIF"):
        Image.open(io.BytesIO(data)).getexif()
    with warnings.catch_warnings(record=True, action="always") as raised:
        assert decode(data).shape == (8, 8, 3)
    assert not raised
