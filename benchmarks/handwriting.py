"""Real handwriting: the shipped weights, a user's MNIST model, and RapidOCR beside the line reader.

python -m benchmarks.handwriting [digits] [lines] [amounts] [others] [speed]

It needs the `weights` extra, and `apt install fonts-sjfonts fonts-rufscript fonts-tomsontalks
fonts-tlwg-purisa-ttf`. `lines` and `speed` also need
`pip install --no-deps rapidocr-onnxruntime pyclipper shapely pyyaml six tqdm`.
"""

import csv
import io
import re
import sys
import time
import zipfile

import numpy as np

import tellapart
from benchmarks.amounts import KINDS, photograph_amount
from benchmarks.harness import DATA, print_header, print_row
from benchmarks.jottings import photograph_blank, photograph_numbers, photograph_scribble, photograph_words
from benchmarks.photos import photograph_digit, photograph_page
from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.ink.redrawing import redraw

PHOTOGRAPHED = slice(500, None, 5)  # of MNIST's test digits; the first 500 are development data
UNSEEN = slice(2000, None)  # of them, for amounts; the rest shaped the checks of the ink
AMOUNTS = 100  # of each kind
PAGES = 8
OTHERS = 300
CONFIDENT = 0.8


def mnist_test():
    dataset = formats.read(DATA / "mnist")
    rows = dataset.rows(Part.TEST)
    return dataset.originals[rows, ..., 0], np.array(dataset.classes, int)[dataset.labels[rows]]


def members(name, pattern):
    with zipfile.ZipFile(DATA / name) as archive:
        return {path: archive.read(path) for path in sorted(archive.namelist()) if re.search(pattern, path)}


def cheques():
    files = members("written-numbers.zip", "cheques/")
    rows = list(csv.DictReader(io.StringIO(files["cheques/labels.csv"].decode())))
    return [files["cheques/" + row["file"]] for row in rows], np.array([row["text"] for row in rows])


def only_digits(texts):
    return re.sub(r"\D", "", "".join(texts))


def rapid_ocr():
    from rapidocr_onnxruntime import RapidOCR

    engine = RapidOCR()
    return (
        lambda image: [text for text, _ in engine(image, use_det=False, use_cls=False)[0] or []],
        lambda image: [text for _, text, _ in engine(image, use_det=True, use_cls=False)[0] or []],
    )


def digits():
    images, labels = mnist_test()
    rng = np.random.default_rng(1)
    photos = [photograph_digit(image, rng) for image in images[PHOTOGRAPHED]], labels[PHOTOGRAPHED]
    models = {"`digits`": tellapart.load("digits"), "a `normal` MNIST model": tellapart.train(DATA / "mnist")}
    usps = members("usps-test.zip", r"\.png$")
    unseen = [path for place, path in enumerate(usps) if place % 3]
    two_thirds = [usps[path] for path in unseen], [path.split("/")[-2] for path in unseen]
    sets = DATA / "mnist", DATA / "usps-test.zip", two_thirds, photos
    print_header(
        "model",
        "MNIST's test set",
        "usps-test",
        "its two thirds only scored",
        f"{len(photos[0]):,} MNIST test digits as photos",
    )
    for name, model in models.items():
        print_row(name, *(f"{model.evaluate(data).score.accuracy:.2%}" for data in sets))


def lines():
    images, truth = cheques()
    recognise, read_page = rapid_ocr()
    read = [tellapart.read(image) for image in images]
    ours = np.array([only_digits(line.text for line in found) for found in read]) == truth
    theirs = np.array([only_digits(recognise(image)) for image in images]) == truth
    sure = np.array([min((line.confidence for line in found), default=0) >= CONFIDENT for found in read])
    seen = np.arange(len(truth)) % 3 == 0
    print_header("cheques with every digit right", "amounts", "tellapart", "RapidOCR")
    parts = {"never looked at": ~seen, "development third": seen, "all": seen | ~seen, "confident": sure}
    for name, part in parts.items():
        print_row(name, part.sum(), f"{ours[part].mean():.1%}", f"{theirs[part].mean():.1%}")

    (paper,) = members("written-numbers.zip", "two-lines").values()
    print_header("paper/two-lines.png", "read as")
    print_row("tellapart", [line.text for line in tellapart.read(paper)])
    print_row("RapidOCR", read_page(paper))

    rng, test = np.random.default_rng(0), mnist_test()
    kinds = {
        "MNIST test digits": [photograph_page(*test, rng, (1600, 1200)) for _ in range(PAGES)],
        "handwriting fonts, half after a word": [photograph_numbers(rng) for _ in range(50)],
    }
    print_header("generated pages", "lines", "exact, with signs, points and gaps")
    for name, pages in kinds.items():
        exact = [text in found for page, texts in pages for found in [_texts(page)] for text in texts]
        print_row(name, len(exact), sum(exact))


def amounts():
    """How often `read` is sure of a wrong amount, where something in the picture can mislead it."""
    images, labels = mnist_test()
    print_header("generated amounts", "pictures", "right", "right and sure", "wrong and sure")
    for seed, kind in enumerate(KINDS):
        rng, right, sure = np.random.default_rng([seed, 0]), [], []
        for _ in range(AMOUNTS):
            picture, texts = photograph_amount(kind, images[UNSEEN], labels[UNSEEN], rng)
            found = tellapart.read(picture)
            right.append(" ".join(line.text for line in found) in texts)
            sure.append(any(line.confidence >= CONFIDENT for line in found))
        right, sure = np.array(right), np.array(sure)
        print_row(kind, AMOUNTS, right.sum(), (right & sure).sum(), (~right & sure).sum())


def others():
    """What `read` and `digits` make of images that show no number."""
    rng, model = np.random.default_rng(0), tellapart.load("digits")
    trash, cifar, chinese = (
        list(members(f"{name}.zip", r"\.(jpg|png)$").values())
        for name in ("trashnet-300", "cifar100-11k", "chinese-numerals")
    )
    kinds = {
        "blank sheets": [photograph_blank(rng) for _ in range(OTHERS // 3)],
        "words": [photograph_words(rng) for _ in range(OTHERS)],
        "scribbles": [photograph_scribble(rng) for _ in range(OTHERS)],
        "trashnet-300, only scored": trash[1::3] + trash[2::3],
        "trashnet-300, development third": trash[::3],
        "cifar100-11k": cifar[:: len(cifar) // OTHERS][:OTHERS],
        "chinese-numerals": chinese[:: len(chinese) // OTHERS][:OTHERS],
    }
    reading = ["`read` gives a line", "at 50% or more", f"at {CONFIDENT:.0%} or more"]
    print_header("not numbers", "images", *reading, "redrawn as ink", "`digits` accepts")
    for name, files in kinds.items():
        best = np.array(
            [max((line.confidence for line in tellapart.read(file)), default=-1) for file in files]
        )
        redrawn = sum(redraw(file, model.card.preparation) is not None for file in files)
        accepted = sum(answer.verdict == "accept" for answer in model.predict(files))
        print_row(
            name, len(files), *((best >= least).sum() for least in (0, 0.5, CONFIDENT)), redrawn, accepted
        )


def _texts(image):
    return [line.text for line in tellapart.read(image)]


def speed():
    """Both read from encoded bytes, in one process, after a first call that loads their weights."""
    rng, test = np.random.default_rng(0), mnist_test()
    jobs = {
        "a cheque": cheques()[0][:150],
        "a 12-megapixel page": [photograph_page(*test, rng)[0] for _ in range(3)],
    }
    print_header("time for", "tellapart", "RapidOCR", "ratio")
    for (name, images), baseline in zip(jobs.items(), rapid_ocr(), strict=True):
        ours, theirs = (_seconds_each(reader, images) for reader in (tellapart.read, baseline))
        print_row(name, f"{ours * 1000:.1f} ms", f"{theirs * 1000:.1f} ms", f"{theirs / ours:.1f}x")


def _seconds_each(reader, images):
    reader(images[0])
    start = time.perf_counter()
    for image in images:
        reader(image)
    return (time.perf_counter() - start) / len(images)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (digits, lines, amounts, others, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
