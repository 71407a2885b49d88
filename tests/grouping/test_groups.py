from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.grouping.groups import find_groups
from tellapart.grouping.names import with_named_groups
from tellapart.imaging.preparation import Survey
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
    return find_groups(dataset, np.arange(len(pixels)), pixels, dataset.labels, Survey(*pixels.shape[1:]))


def by_name(paths, labels=None):
    rows = np.arange(len(paths))
    return with_named_groups(rows, paths, 0 * rows if labels is None else labels, 0 * rows)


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
        "patient{0}/img{1}.jpg",
        "view{1}/object{0}.jpg",
        "{1}{0}_patient{0}.png",
        "frame_{0}_jpg.rf.{0}a{1}.jpg",
        "sub-{0}_ses-{1}_T1w.png",
        "P_{0}_LEFT_{1}_CC.png",
        "cat_original_{0}.jpg_{1}f-{0}e.jpg",
    ],
)
def test_names_that_tell_an_object(name):
    paths = [f"data/cat/{name.format(number, view)}" for number in range(12) for view in range(3)]
    assert list(together(by_name(paths))) == list(together(np.arange(36) // 3))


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
        "img_crop_{0}.jpg",
    ],
)
def test_names_that_do_not(name):
    assert len(set(by_name([name.format(number, number % 6) for number in range(60)]))) == 60


def test_one_odd_name_does_not_undo_the_rest():
    paths = [f"{number:05}_{view:05}.jpg" for number in range(20) for view in range(4)]
    assert len(set(by_name([*paths, "00003_00001 - Copy.jpg"]))) == 20


def test_a_person_is_one_group_in_all_classes():
    rows = np.arange(40)
    paths = [f"{'ab'[row % 2]}/patient{row // 4}_view{row % 4}.jpg" for row in rows]
    assert list(together(by_name(paths, rows % 2))) == list(together(rows // 4))


def test_repeats_in_one_class_of_many_are_found():
    pixels, labels = objects(400), np.arange(400) // 20
    pixels[:20] = np.stack([np.rot90(picture, turns) for picture in pixels[:5] for turns in range(4)])
    assert len(set(found_in(pixels, labels).groups)) == 385


def test_a_small_validation_part_of_mirror_images_is_found():
    pixels = objects(410)
    pixels[400:] = pixels[:10, :, ::-1]
    parts = np.where(np.arange(410) < 400, Part.TRAIN, Part.VALIDATION).astype(np.uint8)
    groups = found_in(pixels, np.arange(410) % 2, parts=parts).groups
    assert list(groups[400:]) == list(groups[:10])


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
