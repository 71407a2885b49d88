"""Making the inputs: python -m benchmarks.features.inputs FOLDER

snapshots/     300 JPEGs of 512 x 384; twenty/ holds 20 of them
photos/        48 JPEGs of 12 megapixels
stacked/       100,000 PNGs of 1,000 classes: an MNIST digit in each of red, green and blue
thousand/      10,000 more, of other digits
digits/        10,000 grey PNGs of 28 x 28
cifar/         11,000 colour PNGs of 32 x 32
numerals/      12,000 grey JPEGs of 64 x 64
large.npz      1.2 GB of pixels; large/ and large.zip hold the same as PNGs
page.jpg       12 megapixels of handwriting; line.png holds two short lines
*.onnx         the networks that `normal` gives for these, hardly trained, since only their speed is wanted
"""

import shutil
import sys
from pathlib import Path

import numpy as np

import tellapart
from benchmarks.formats import make_photos
from benchmarks.handwriting import members, mnist_test
from benchmarks.harness import DATA
from benchmarks.photos import photograph_page
from tellapart import formats

LARGE = 2_000  # images of 448 x 448


def stacked(digits, labels, count):
    picks = np.random.default_rng(0).integers(len(digits), size=(count, 3))
    return np.moveaxis(digits[picks], 1, -1).copy(), labels[picks] @ [100, 10, 1]


def make_stacked(path):
    mnist = formats.read(DATA / "mnist" / "train-images-idx3-ubyte.gz")
    images, labels = stacked(mnist.originals[..., 0], mnist.labels, 100_000)
    tellapart.convert(images, path, labels=labels)


def make_thousand(path):
    images, labels = stacked(*mnist_test(), 10_000)
    tellapart.convert(images, path, labels=labels)


def make_large(path):
    images, labels = stacked(*mnist_test(), LARGE)
    np.savez(path, images=images.repeat(16, axis=1).repeat(16, axis=2), labels=labels % 10)


def folder_of(name, part=None):
    return lambda path: tellapart.convert(DATA / name, path, part=part)


def make_twenty(path):
    for kind in sorted(path.with_name("snapshots").iterdir())[:2]:
        (path / kind.name).mkdir(parents=True)
        for photo in sorted(kind.iterdir())[:10]:
            shutil.copy(photo, path / kind.name)


def make_page(path):
    path.write_bytes(photograph_page(*mnist_test(), np.random.default_rng(8))[0])


def make_line(path):
    path.write_bytes(*members("written-numbers.zip", "two-lines").values())


def model(data, recipe="convnet"):
    settings = {"steps": 60} if recipe == "convnet" else {"mirror": False}
    return lambda path: tellapart.train(path.parent / data, recipe=recipe, settings=settings).save(path)


MAKERS = {
    "snapshots": folder_of("trashnet-300.zip"),
    "twenty": make_twenty,
    "photos": make_photos,
    "stacked": make_stacked,
    "thousand": make_thousand,
    "one.png": lambda path: shutil.copy(min(path.with_name("stacked").glob("7/*")), path),
    "digits": folder_of("mnist", "test"),
    "cifar": folder_of("cifar100-11k.zip", "train"),
    "numerals": folder_of("chinese-numerals.zip", "train"),
    "large.npz": make_large,
    "large": lambda path: tellapart.convert(path.with_name("large.npz"), path),
    "large.zip": lambda path: tellapart.convert(path.with_name("large"), path),
    "page.jpg": make_page,
    "line.png": make_line,
    "digits.onnx": model(DATA / "mnist"),
    **{f"{data}.onnx": model(data) for data in ("thousand", "cifar", "numerals", "snapshots")},
    "transfer.onnx": model("twenty", "transfer"),
}


def make(folder):
    """Each input takes its name only once it is whole, so a run that was stopped can go on."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, maker in MAKERS.items():
        if not (folder / name).exists():
            print(f"Making {name}", file=sys.stderr)
            partial = folder / f"partial-{name}"
            shutil.rmtree(partial, ignore_errors=True)
            maker(partial)
            partial.rename(folder / name)


def read_through(folder):
    """Bring the files into the page cache, so that no row pays for the disk on behalf of the next."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb", buffering=0) as file:
            while file.read(2**16):
                pass


if __name__ == "__main__":
    make(Path(sys.argv[1]))
    read_through(Path(sys.argv[1]))
