import io
import struct
import sys
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from tellapart import DataError
from tellapart.imaging import opening
from tellapart.imaging.decoding import decode, measure
from tellapart.imaging.plain_files import plain_file
from tests.formats.samples import encoded, noise, smooth


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(kind, orientation):
    stored = Image.fromarray(smooth(1, 16, 24)[0])
    stored.getexif()[0x0112] = orientation
    data = encoded(
        stored, kind, exif=stored.getexif().tobytes(), **({} if kind == "TIFF" else {"quality": 98})
    )
    upright = np.asarray(ImageOps.exif_transpose(stored)).astype(int)
    assert measure(data) == upright.shape
    assert np.abs(decode(data) - upright).mean() < 8
    assert (decode(Image.open(io.BytesIO(data))) == decode(data)).all()


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (255, 0)])
def test_a_transparent_canvas_contrasts_with_its_ink(mode, ink, ground):
    canvas = np.full((8, 8, 4), ink, np.uint8)
    canvas[..., 3] = 0
    canvas[2:4, :, 3] = 255
    image = Image.fromarray(canvas)
    pixels = decode(encoded(image.quantize() if mode == "P" else image.convert(mode)))
    assert (pixels[2:4] == ink).all()
    assert (pixels[4:] == ground).all()
    assert (decode(canvas)[4:] == ground).all()


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled(kind):
    data = encoded(np.array([[0, 32768, 65535]], np.uint16), kind)
    assert decode(data).ravel().tolist() == [0, 128, 255]


def test_a_float_tiff_from_0_to_1_is_scaled():
    assert decode(encoded(np.array([[0, 0.5, 1]], np.float32), "TIFF")).ravel().tolist() == [0, 128, 255]


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
        ("P", "PNG"),
        ("P", "GIF"),
        ("RGB", "BMP"),
        ("RGB", "PPM"),
        ("RGB", "JPEG2000"),
    ],
)
def test_red_stays_red(mode, kind):
    pixels = decode(encoded(Image.new("RGB", (8, 8), "red").convert(mode), kind))
    assert np.abs(pixels - np.array([255, 0, 0])).max() < 4


def test_one_bit_is_black_and_white():
    assert decode(encoded(np.array([[False, True]]))).ravel().tolist() == [0, 255]


def test_heic_is_read_or_names_its_extra(monkeypatch):
    heif = pytest.importorskip("pillow_heif", reason="the heic extra is not installed")
    heif.register_heif_opener()
    image = Image.new("RGB", (32, 16), "red")
    image.getexif()[0x0112] = 6
    data = encoded(image, "HEIF", exif=image.getexif().tobytes())
    assert decode(data).shape == (32, 16, 3)
    opening._enable_heic.cache_clear()
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(DataError, match='"heic" extra'):
        decode(data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "GIF"])
@pytest.mark.parametrize("at_least", [None, (1, 1)])
def test_half_a_file_is_refused(kind, at_least):
    data = encoded(noise(64, 64, 3), kind)
    with pytest.raises(DataError, match="cut short"):
        decode(data[: len(data) // 2], at_least)


@pytest.mark.parametrize(
    ("data", "reason"), [(b"", "empty"), (b"<html>", "web page"), (b"words", "not an image")]
)
def test_what_is_no_image_says_so(data, reason):
    with pytest.raises(DataError, match=reason):
        decode(data)


def test_a_large_jpeg_is_decoded_small_but_not_too_small():
    image = Image.new("RGB", (1600, 400))
    image.getexif()[0x0112] = 6
    assert decode(encoded(image, "JPEG", exif=image.getexif()), at_least=(200, 50)).shape == (200, 50, 3)


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = encoded(noise(4, 4))
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(DataError, match="limit"):
        decode(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_public_samples(shared_data):
    with zipfile.ZipFile(shared_data / "format-samples.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    suite = {name: decode(data) for name, data in files.items() if name.endswith(".png")}
    assert len(suite) > 150
    for name, pixels in suite.items():
        if "basi" in name:  # the interlaced twin of a plain file
            assert (pixels == suite[name.replace("basi", "basn")]).all()
    photos = [decode(data, (100, 100)).astype(int) for name, data in files.items() if "Landscape" in name]
    assert [np.abs(photo - photos[0]).mean() < 5 for photo in photos] == [True] * 8


def test_half_a_jpeg_filled_up_with_zeros_is_refused():
    data = encoded(noise(64, 64, 3), "JPEG")
    assert decode(data + bytes(99)).shape == (64, 64, 3)
    with pytest.raises(DataError, match="cut short"):
        decode(data[: len(data) // 2] + bytes(len(data)))


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(
    ("kind", "settings", "plain"),
    [
        ("PNG", {}, True),
        ("JPEG", {}, True),
        ("JPEG", {"subsampling": 0, "optimize": True, "comment": "x"}, True),
        ("JPEG", {"progressive": True}, False),
        ("JPEG", {"exif": b"Exif\0\0II*\0"}, False),
    ],
)
def test_the_short_cut_gives_pillows_pixels(channels, kind, settings, plain):
    data = encoded(noise(21, 34, *channels), kind, **settings)
    assert (plain_file(data) is not None) == plain
    assert (decode(data) == np.atleast_3d(Image.open(io.BytesIO(data)))).all()
    assert measure(data) == decode(data).shape
