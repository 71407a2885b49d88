import tracemalloc

import numpy as np
import pytest
from PIL import Image

from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.imaging.batches import prepare_image
from tellapart.imaging.preparation import Preparation
from tellapart.quality.duplicates import find_candidates, group_pairs
from tests.copies import altered, pictures
from tests.shapes import shapes

CHANGES = [(1, None), (1, 40), (0.5, None), (2, None), (0.75, 70)]


def group_copies(pixels):
    return group_pairs(len(pixels), find_candidates(pixels).likely)


def stacked(images, form=Preparation(32, 32, 3)):  # noqa: B008
    return np.stack([prepare_image(image, form) for image in images])


def with_copies(originals, count):
    return [*originals, *(altered(originals[row], *CHANGES[row % len(CHANGES)]) for row in range(count))]


@pytest.mark.parametrize(("count", "copies"), [(1, 1), (5, 5), (12, 5), (1500, 200)])
def test_copies_are_grouped_and_nothing_else_is(count, copies):
    groups = group_copies(stacked(with_copies(pictures(count), copies)))
    assert list(groups[count:]) == list(groups[:copies])
    assert len(set(groups)) == count


def test_a_picture_with_more_copies_than_neighbours_is_one_group():
    originals = pictures(100, 128)
    copies = [altered(originals[0], 0.5 + number / 100, 50 + number) for number in range(40)]
    groups = group_copies(stacked(originals + copies))
    assert set(groups[100:]) == {groups[0]} and len(set(groups)) == 100


def test_colour_and_brightness_tell_images_apart():
    colours = [(200, 0, 0), (0, 102, 0), (60, 60, 60), (70, 70, 70)]  # the first three are equally bright
    assert len(set(group_copies(stacked(Image.new("RGB", (9, 9), colour) for colour in colours)))) == 4


def test_images_of_one_pattern_in_different_noise_are_distinct():
    assert len(set(group_copies(shapes(200, size=32)[0]))) == 600


def test_small_changes_to_one_backdrop_are_not_copies():
    scenes = np.repeat(stacked(pictures(1)) // 2 + 100, 100, axis=0)
    for number, scene in enumerate(scenes):
        y, x = 3 * np.array(divmod(number, 10))
        scene[y : y + 2, x : x + 2] -= 100
    assert len(set(group_copies(scenes))) == 100


@pytest.mark.parametrize(
    "shape", [(1, 4, 4, 3), (2, 2, 2, 1), (300, 1, 1, 1), (90, 1, 9, 3), (60, 224, 3, 1)]
)
def test_any_shape_gets_a_number_for_each_image(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    groups = group_copies(np.concatenate([pixels, pixels[:1]]))
    assert groups.shape == (len(pixels) + 1,) and groups[0] == groups[-1]


def test_memory_is_far_below_all_pairs():
    pixels = np.random.default_rng(0).integers(0, 256, (12_000, 8, 8, 1), np.uint8)
    tracemalloc.start()
    group_copies(pixels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(pixels) ** 2  # one byte for each pair


def test_digits_by_different_hands_stay_apart_and_their_copies_do_not(shared_data):
    mnist = formats.read(shared_data / "mnist")
    digits = [Image.fromarray(mnist.originals[row][..., 0]) for row in mnist.rows(Part.TEST)[:4000]]
    groups = group_copies(stacked(with_copies(digits, 300), Preparation(28, 28, 1)))
    assert np.mean(groups[4000:] == groups[:300]) >= 0.98
    assert np.mean(np.bincount(groups[:4000])[groups[:4000]] > 1) < 0.01
