"""Whether validation tells the test score on data with hidden repeats, and what finding them costs."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

import tellapart
from benchmarks.harness import DATA, print_header, print_row, run_tellapart
from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.grouping.groups import find_groups
from tellapart.imaging.batches import prepare, survey
from tellapart.imaging.decoding import decode

VIEWS = 4
OBJECTS = 15  # of each class to train on; as many others are the test


def altered(image, random):
    """As sets are augmented before they are published: turned, cropped, mirrored and lit anew."""
    (width, height), kept = image.size, random.uniform(0.75, 1)
    left, top = random.uniform(0, 1 - kept, 2) * image.size
    image = image.rotate(random.uniform(-20, 20), Image.BILINEAR)
    image = image.resize(image.size, Image.BILINEAR, (left, top, left + kept * width, top + kept * height))
    image = ImageEnhance.Brightness(image).enhance(random.uniform(0.7, 1.3))
    return image.transpose(int(random.integers(7)))


def augmented(name, classes):
    """Training and test images of different objects, each in several views and in no order."""
    dataset, random = formats.read(DATA / name), np.random.default_rng(0)
    sides = []
    for start in (0, OBJECTS):
        rows = [np.flatnonzero(dataset.labels == label)[start : start + OBJECTS] for label in classes]
        rows = random.permutation(np.repeat(np.concatenate(rows), VIEWS))
        images = [altered(Image.fromarray(decode(dataset.originals[row]).squeeze()), random) for row in rows]
        sides.append((images, dataset.labels[rows], rows))
    return sides


def scores():
    def row(title, data, *labels, **options):
        summary = tellapart.train(data, *labels, **options).summary
        figures = summary.validation.accuracy, summary.test.accuracy, summary.balanced_accuracy
        print_row(title, summary.recipe, *(f"{figure:.1%}" for figure in figures))

    print_header("data and groups", "recipe", "validation", "test", "test mean recall")
    tiles = DATA / "magnetic-tiles.zip"
    row("magnetic-tiles, found", tiles)
    row("magnetic-tiles, given", DATA / "magnetic-tiles-groups.csv", images=tiles, group_column="tile")
    row("magnetic-tiles, none", tiles, groups=range(len(formats.read(tiles))))
    for name, classes in (("trashnet-300.zip", range(6)), ("cifar100-11k.zip", range(50, 60))):
        (images, labels, objects), test = augmented(name, classes)
        for kind, groups in (("found", None), ("given", objects), ("none", range(len(images)))):
            row(f"{name[:-4]} augmented, {kind}", images, labels, groups=groups, test=test[:2])


def cost():
    output = Path(tempfile.mkdtemp(), "model.onnx")
    print_header("data", "finding groups, s", "whole command, s", "share")
    for name, effort in (("mnist", "fast"), ("coffee-leaves.zip", "normal")):
        dataset = formats.read(DATA / name)
        rows = dataset.rows(Part.TRAIN)
        looks = survey(dataset, rows)
        pixels = prepare(dataset, rows, looks.within(224)).pixels
        began = time.perf_counter()
        find_groups(dataset, rows, pixels, dataset.labels[rows], looks)
        seconds = time.perf_counter() - began
        whole = run_tellapart("train", DATA / name, "--effort", effort, "-o", output).seconds
        print_row(f"{name}, {effort}", f"{seconds:.2f}", f"{whole:.1f}", f"{seconds / whole:.1%}")


def main():
    checks = {check.__name__: check for check in (scores, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=checks)
    for name in parser.parse_args().checks:
        checks[name]()


if __name__ == "__main__":
    main()
