import io
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tellapart import DataError, OutputError
from tellapart.core import scratch
from tellapart.formats import from_memory
from tellapart.imaging import batches
from tellapart.imaging.batches import prepare, survey
from tellapart.imaging.preparation import Preparation, Survey
from tests.formats.samples import encoded, noise


@pytest.mark.parametrize("threads", [1, 3])
def test_unreadable_images_are_named_and_the_rest_keep_their_order(threads, monkeypatch):
    monkeypatch.setattr("tellapart.core.threads.cores", lambda: threads)
    images = noise(40, 5, 5)
    files = [b"" if row == 7 else encoded(image) for row, image in enumerate(images)]
    events = []
    prepared = prepare(from_memory(files), np.arange(40)[::-1], Preparation(5, 5, 1), events.append)
    assert prepared.rows.tolist() == [row for row in range(39, -1, -1) if row != 7]
    assert (prepared.pixels[..., 0] == images[prepared.rows]).all()
    assert [(entry.source, entry.reason) for entry in prepared.skipped] == [
        ("images[7]", "the file is empty")
    ]
    assert events[-1].done == 40


def test_the_whole_image_is_stretched_as_pillow_does():
    wide = noise(10, 200, 3)
    expected = Image.fromarray(wide).convert("L").resize((8, 6), Image.BILINEAR)
    dataset = from_memory([wide, encoded(wide), Image.fromarray(wide)])
    assert (prepare(dataset, np.arange(3), Preparation(6, 8, 1)).pixels[..., 0] == np.asarray(expected)).all()


def error_against_whole_decoding(pixels):
    """The most that a JPEG's prepared pixels differ from those that another program would get."""
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG")
    whole = np.asarray(Image.open(file).convert("L").resize((16, 16), Image.BILINEAR), int)
    (prepared,) = prepare(from_memory([file.getvalue()]), np.arange(1), Preparation(16, 16, 1)).pixels
    return np.abs(prepared[..., 0] - whole).max()


@pytest.mark.parametrize("shape", [(99, 121), (201, 201, 3), (401, 601)])
def test_a_small_jpeg_gives_the_pixels_of_a_whole_decoding(shape):
    assert error_against_whole_decoding(noise(*shape)) == 0


def test_a_large_jpeg_is_not_shifted_by_its_last_partial_blocks():
    pixels = np.zeros((401, 401, 3), np.uint8)
    pixels[360:] = pixels[:, 360:] = 255
    assert error_against_whole_decoding(pixels) <= 8


def test_an_array_in_the_right_form_is_not_copied():
    images = noise(9, 6, 6)
    dataset = from_memory(images)
    assert np.shares_memory(prepare(dataset, np.arange(2, 7), Preparation(6, 6, 1)).pixels, images)
    assert (
        prepare(dataset, np.array([5, 1]), Preparation(6, 6, 3)).pixels == images[[5, 1], ..., None]
    ).all()


def test_colour_is_judged_by_pixels_and_found_in_a_rare_class():
    grey = [np.repeat(noise(6, 8, 1), 3, axis=2)] * 900
    assert survey(from_memory(grey), np.arange(900)) == Survey(6, 8, 1)
    dataset = from_memory([*grey, noise(6, 8, 3)], ["grey"] * 900 + ["colour"])
    assert survey(dataset, np.arange(901)) == Survey(6, 8, 3)


def test_a_survey_of_nothing_readable_names_the_cause():
    with pytest.raises(DataError, match="empty"):
        survey(from_memory([b""]), np.arange(1))


def test_a_large_array_is_mapped_and_a_full_disk_is_explained(monkeypatch, cache):
    monkeypatch.setattr(scratch, "IN_MEMORY_BYTES", 10)
    images = noise(4, 5, 5)
    dataset = from_memory(list(images))
    pixels = prepare(dataset, np.arange(4), Preparation(5, 5, 1)).pixels
    assert isinstance(pixels.base.base, np.memmap)
    assert (pixels[..., 0] == images).all()
    del pixels
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=10))
    with pytest.raises(OutputError, match="TELLAPART_CACHE"):
        prepare(dataset, np.arange(4), Preparation(5, 5, 1))
    assert not [path for path in cache.rglob("*") if path.is_file()]


@pytest.mark.parametrize("mode", ["r+", "c"])
@pytest.mark.parametrize("side", [6, 3])
def test_reading_a_mapped_array_loses_no_change_to_it(tmp_path, mode, side):
    np.save(tmp_path / "images.npy", np.zeros((9, 6, 6), np.uint8))
    images = np.load(tmp_path / "images.npy", mode)
    images[:] = 7
    assert (prepare(from_memory(images), np.arange(9), Preparation(side, side, 1)).pixels == 7).all()
    assert (images == 7).all()


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("form", [(6, 8, 1), (6, 8, 3), (40, 7, 3), (19, 30, 1), (1, 1, 3)])
def test_an_array_is_fitted_exactly_as_its_images_are_one_by_one(channels, form, monkeypatch):
    monkeypatch.setattr(batches, "_STACK_BYTES", 4000)
    images, rows = noise(11, 19, 23, channels), np.arange(11)[::-1]
    together, apart = (
        prepare(from_memory(each), rows, Preparation(*form)) for each in (images, list(images))
    )
    assert (together.pixels == apart.pixels).all()
