"""Images with 10 to 14 bits, or a narrow band of values, in 16-bit files."""

import io
import json
import struct
import zlib

import cv2
import numpy as np
import onnxruntime
import pytest
from PIL import Image

import tellapart
from tellapart.core.dataset import Part
from tellapart.formats import from_memory, read
from tellapart.imaging.batches import prepare, survey
from tellapart.imaging.decoding import decode
from tellapart.imaging.preparation import Levels, Preparation
from tellapart.ink.measuring import detect_ink
from tellapart.ink.preparing import prepare_and_redraw
from tests.shapes import shapes

UNCOMPRESSED = (cv2.IMWRITE_TIFF_COMPRESSION, 1)
AS_TEXT = (cv2.IMWRITE_PXM_BINARY, 0)
TWELVE_BITS = Levels(0, 4095)


def deepened(images, white, black=0):
    return np.rint(black + images * ((white - black) / 255)).astype(np.uint16)


def encoded(values, suffix=".png", settings=()):
    """Pillow cannot write 16-bit colour."""
    order = {1: [0], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[values.shape[2]]
    return cv2.imencode(suffix, values[..., order], settings)[1].tobytes()


def surveyed(originals):
    return survey(from_memory(originals), np.arange(len(originals)))


def prepared(originals, preparation=None):
    preparation = preparation or surveyed(originals).within(16)
    return prepare_and_redraw(from_memory(originals), np.arange(len(originals)), preparation).pixels


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("suffix", "settings"),
    [(".png", ()), (".tif", ()), (".tif", UNCOMPRESSED), (".pnm", ()), (".pnm", AS_TEXT)],
)
def test_deep_files_give_the_pixels_of_eight_bit_ones(bits, channels, suffix, settings):
    images, _ = shapes(3, channels=channels)
    files = [encoded(values, suffix, settings) for values in deepened(images, 2**bits - 1)]
    np.testing.assert_array_equal(prepared(files), images)


def test_pil_images_are_scaled_as_their_files_are():
    images, _ = shapes(3)
    opened = [Image.open(io.BytesIO(encoded(values))) for values in deepened(images, 4095)]
    np.testing.assert_array_equal(prepared(opened), images)


@pytest.mark.parametrize("channels", [1, 3])
def test_full_range_keeps_its_scale(channels):
    files = [encoded(np.array([[[0], [32768], [65535]]], np.uint16).repeat(channels, axis=2))]
    assert prepared(files).ravel().tolist() == [0, 128, 255]


def test_a_dark_image_stays_dark_beside_the_rest_and_alone():
    images, _ = shapes(3)
    images[0] //= 20
    files = [encoded(values) for values in deepened(images, 4095)]
    np.testing.assert_array_equal(prepared(files), images)
    np.testing.assert_array_equal(prepared(files[:1], surveyed(files).within(16)), images[:1])


def test_hot_pixels_and_a_stray_file_do_not_set_the_range():
    images, _ = shapes(10)
    values = deepened(images, 4095)
    values[:, 3, 5] = 65535
    values[0] = deepened(images[0], 65535)
    assert surveyed([encoded(one) for one in values]).levels == TWELVE_BITS


def test_a_narrow_band_is_stretched():
    images, _ = shapes(10)
    pixels = prepared([encoded(values) for values in deepened(images, 30_000, black=29_000)])
    assert np.ptp(pixels) > 150
    assert np.corrcoef(pixels.ravel(), images.ravel())[0, 1] > 0.999


def test_files_that_state_their_white_ignore_the_levels():
    stated = b"P5 3 1 1023\n" + np.array([0, 512, 1023], ">u2").tobytes()
    eight_bit = encoded(np.array([[[0], [128], [255]]], np.uint8), ".tif")
    for data in (stated, eight_bit):
        assert decode(data, levels=TWELVE_BITS).ravel().tolist() == [0, 128, 255]


def grey_png_with_alpha(values):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = struct.pack(">4sII5B", b"IHDR", values.shape[1], 1, 16, 4, 0, 0, 0)
    row = zlib.compress(b"\0" + values.astype(">u2").tobytes())
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + row) + chunk(b"IEND")


def test_deep_files_with_transparency():
    values = np.array([[[1028, 65535], [2056, 65535], [0, 0]]], np.uint16)
    keyed = io.BytesIO()
    Image.fromarray(values[..., 0]).save(keyed, "PNG", transparency=0)
    for data in (grey_png_with_alpha(values), encoded(values[..., [0, 0, 0, 1]]), keyed.getvalue()):
        assert decode(data, levels=TWELVE_BITS)[0, :, 0].tolist() == [64, 128, 255]


def tiff_in_compressed_planes(red, green, blue):
    """Of one pixel."""
    planes = [zlib.compress(struct.pack("<H", value)).ljust(16, b"\0") for value in (red, green, blue)]
    lists = struct.pack("<9H", 16, 16, 16, 26, 42, 58, 16, 16, 16)  # bits, and each plane's place and length
    single = {256: 1, 257: 1, 259: 8, 262: 2, 277: 3, 284: 2}
    tags = {tag: (1, value) for tag, value in single.items()} | {258: (3, 8), 273: (3, 14), 279: (3, 20)}
    entries = [struct.pack("<HHII", tag, 3, *tags[tag]) for tag in sorted(tags)]
    return b"".join([b"II*\0J\0\0\0", lists, *planes, struct.pack("<H", len(tags)), *entries, bytes(4)])


def test_a_layout_that_would_lose_its_low_bytes_is_refused():
    data = tiff_in_compressed_planes(0, 32768, 65535)
    assert decode(data, levels=Levels(0, 65535)).ravel().tolist() == [0, 128, 255]
    with pytest.raises(tellapart.DataError, match="Save it as PNG"):
        decode(data, levels=TWELVE_BITS)


def test_ink_is_found_in_a_deep_image():
    strokes = np.zeros((40, 28, 28, 1), np.uint8)
    strokes[:, 4:24, 13:16] = 255
    preparation = Preparation(28, 28, 1, detect_ink(strokes), TWELVE_BITS)
    assert preparation.ink
    photo = np.full((90, 120, 1), 200, np.uint8)
    photo[10:50, 20:25] = 170
    redrawn = prepared([encoded(photo)], preparation)
    assert redrawn[0, 0, 0] == 0
    np.testing.assert_array_equal(prepared([encoded(deepened(photo, 4095))], preparation), redrawn)


@pytest.mark.parametrize("kind", ["<u2", ">u2"])
@pytest.mark.parametrize("pack", [np.asarray, list], ids=["array", "list"])
@pytest.mark.parametrize("channels", [1, 3])
def test_uint16_arrays_share_one_range(kind, pack, channels):
    images, _ = shapes(3, channels=channels)
    images[0] //= 20
    values = deepened(images, 4095).astype(kind)
    np.testing.assert_array_equal(prepared(pack(values)), images)
    np.testing.assert_array_equal(prepared(pack(values[:1]), surveyed(pack(values)).within(16)), images[:1])


def test_without_levels_an_array_has_one_scale_throughout():
    values = np.full((2, 8, 8), 200, np.uint16)
    values[1] = 65535
    assert prepare(from_memory(values), np.arange(1), Preparation(8, 8, 1)).pixels.max() == 1
    assert prepared(values[:1], Preparation(8, 8, 1)).max() == 200


@pytest.mark.parametrize("output", ["out.npz", "out"])
def test_convert_scales_every_part_by_the_training_range(output, tmp_path):
    images, labels = shapes(3, names=["a"])
    dark = images // 20
    arrays = {"x_train": deepened(images, 4095), "x_test": deepened(dark, 4095)}
    np.savez(tmp_path / "deep.npz", **arrays, y_train=labels, y_test=labels)
    tellapart.convert(tmp_path / "deep.npz", tmp_path / output)
    written = read(tmp_path / output)
    for part, expected in ((Part.TRAIN, images), (Part.TEST, dark)):
        np.testing.assert_array_equal(
            prepare(written, written.rows(part), Preparation(16, 16, 1)).pixels, expected
        )


def test_the_model_carries_its_levels(tmp_path):
    images, labels = shapes(10, size=24)
    values = deepened(images, 4095)
    files = [encoded(one) for one in values]
    path = tmp_path / "deep.onnx"
    tellapart.train(files, labels, recipe="convnet", effort="fast", settings={"steps": 20}, output=path)
    model = tellapart.load(path)
    expected = [answer.probabilities for answer in model.predict(images)]
    np.testing.assert_array_equal([answer.probabilities for answer in model.predict(files)], expected)

    session = onnxruntime.InferenceSession(path)
    facts = json.loads(session.get_modelmeta().custom_metadata_map["tellapart"])
    assert (facts["format"], facts["preparation"]["levels"]) == (2, [0, 4095])
    black, white = facts["preparation"]["levels"]
    pixels = np.floor((values - float(black)) * 255 / (white - black) + 0.5).clip(0, 255).astype(np.uint8)
    np.testing.assert_allclose(session.run(["probabilities"], {"image": pixels})[0], expected, atol=1e-5)
