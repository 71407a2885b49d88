"""Images that share a layout, and differ only in what a thumbnail cannot show."""

import cv2
import numpy as np
import pytest
from PIL import Image

import tellapart
from tests.copies import altered, solar_cells


def duplicates(images):
    found = tellapart.inspect(images, suspects=False).duplicates
    return [[int(source.removeprefix("images[")[:-1]) for source in group] for group in found]


@pytest.mark.parametrize("count", [6, 16])
@pytest.mark.parametrize(("noise", "crack"), [(0, 30), (3, 0), (3, 40)])
def test_cells_are_distinct_and_their_copies_are_not(count, noise, crack):
    cells = solar_cells(count, 160, noise, crack)
    copies = [cells[0].copy(), altered(cells[1], quality=70), altered(cells[2], 1.5)]
    assert duplicates(cells + copies) == [[0, count], [1, count + 1], [2, count + 2]]


def test_smaller_copies_are_found_however_they_were_shrunk():
    cells = solar_cells(4, 200)
    copies = [
        altered(cells[0], 0.5),
        altered(cells[1], 0.75, 70),
        cells[2].resize((120, 120), Image.Resampling.NEAREST),
        Image.fromarray(cv2.resize(np.asarray(cells[3]), (80, 80))),
    ]
    assert duplicates(cells + copies) == [[0, 4], [1, 5], [2, 6], [3, 7]]


def test_equal_thumbnails_do_not_make_copies_or_hide_them():
    plain = np.full((640, 640), 100, np.uint8)
    marked = plain.copy()
    marked[100:104, 100:104], marked[100:104, 104:108] = 130, 70
    assert duplicates([plain, marked, marked.copy()]) == [[1, 2]]


def test_images_that_are_one_pixel_high():
    line = np.random.default_rng(0).integers(0, 250, (1, 2000, 1), np.uint8)
    other = line.copy()
    other[0, 0] += 1
    assert duplicates([line, other]) == [[0, 1]]
