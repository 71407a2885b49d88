from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.grouping.groups import find_groups
from tellapart.grouping.names import groupings_by_name
from tests.objects import objects


def turned(image, random):
    return image.transpose(int(random.integers(7)))


def exposed(image, random):
    return ImageEnhance.Brightness(image).enhance(random.uniform(0.4, 1.3))


def cropped(image, random):
    side = random.uniform(0.8, 1) * image.width
    left, top = random.uniform(0, image.width - side, 2)
    return image.resize(image.size, Image.BILINEAR, (left, top, left + side, top + side))


def all_at_once(image, random):
    slanted = image.rotate(random.uniform(-20, 20), Image.BILINEAR)
    return exposed(turned(cropped(slanted, random), random), random)


def found_in(pixels, labels, **changes):
    dataset = formats.from_memory(pixels, labels)
    dataset = replace(dataset, **changes)
    return find_groups(dataset, np.arange(len(pixels)), pixels, dataset.labels, aspect=1)


def together(groups):
    """For each pair of images, whether they share a group."""
    return (groups[:, None] == groups)[np.triu_indices(len(groups), 1)]


@pytest.mark.parametrize("alter", [turned, exposed, cropped, all_at_once])
def test_altered_pictures_of_one_object_are_grouped(alter):
    random = np.random.default_rng(0)
    truth = random.permutation(np.repeat(np.arange(30), 4))
    originals = objects(30)
    pixels = np.stack([alter(Image.fromarray(originals[number]), random) for number in truth])
    grouping = found_in(pixels, truth % 2)
    assert together(grouping.groups)[together(truth)].mean() > 0.95
    assert together(truth)[together(grouping.groups)].mean() > 0.9
    assert "going by their pictures" in grouping.note


def test_distinct_pictures_stay_apart_and_get_no_note():
    grouping = found_in(objects(120), np.arange(120) % 2)
    assert (len(set(grouping.groups)), grouping.note) == (120, None)


def test_given_groups_are_joined_only_by_exact_copies():
    pixels = objects(8)[[0, 1, 2, 3, 4, 5, 6, 0]]
    pixels[2] = pixels[5, ::-1]
    groups = found_in(pixels, np.arange(8) % 2, groups=np.arange(8) // 2).groups
    assert list(together(groups)) == list(together(np.array([0, 0, 1, 1, 2, 2, 0, 0])))


@pytest.mark.parametrize(
    "name",
    [
        "object{0}_view{1}.jpg",
        "view_{1}-Obj-{0}.png",
        "person{0}_bacteria_{1}{0}.jpeg",
        "0{0}_0{1}.ppm",
        "IM-0{0}-000{1}.jpeg",
        "leaf {0}_jpg.rf.{0}ab{1}f.jpg",
        "aug{1}_dog{0}.jpg",
        "img{0}_rot{1}0_flip.jpg",
    ],
)
def test_names_that_tell_an_object(name):
    paths = [f"data/cat/{name.format(number, view)}" for number in range(12) for view in range(3)]
    assert list(next(groupings_by_name(paths))) == list(np.arange(36) // 3)


@pytest.mark.parametrize(
    "name",
    [
        "cat.{0}.jpg",
        "IMG_{0}.jpg",
        "exp{1}_num_{0}.jpg",
        "n0144_{0}.JPEG",
        "frame_{0}.png",
        "person1_{0}.jpg",
        "{1}_{0}.jpg",
    ],
)
def test_names_that_do_not(name):
    assert not list(groupings_by_name([name.format(number, number % 6) for number in range(60)]))


def test_numbers_in_names_start_afresh_in_each_class_and_part():
    rows = np.arange(48)
    sources = [f"object{row % 12 // 3}_view{row % 3}.png" for row in rows]
    parts = np.where(rows < 24, Part.TRAIN, Part.VALIDATION).astype(np.uint8)
    grouping = found_in(objects(48), rows // 12 % 2, sources=sources, parts=parts)
    assert list(together(grouping.groups)) == list(together(rows // 3))
    assert "going by their names" in grouping.note


@pytest.mark.parametrize("shape", [(2, 4, 4, 3), (300, 1, 1, 1), (90, 1, 9, 3), (60, 224, 3, 1)])
def test_any_shape_gets_a_number_for_each_image(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert found_in(pixels, np.arange(len(pixels)) % 2).groups.shape == (len(pixels),)
