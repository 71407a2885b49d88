"""How many planted copies and changed labels `inspect` finds. The baselines need imagehash and cleanlab."""

import argparse
import io
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import DATA, print_header, print_row
from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.core.events import ignore
from tellapart.imaging.batches import prepare, survey
from tellapart.imaging.decoding import as_image, decode
from tellapart.imaging.preparation import Preparation
from tellapart.quality.copies import group_copies, thumbnails
from tellapart.quality.duplicates import find_candidates
from tellapart.workflows.inspect import inspect
from tests.copies import solar_cells

SETS = [
    "trashnet-300.zip",
    "cifar100-11k.zip",
    "mnist",
    "chinese-numerals.zip",
    "gtsrb.zip",
    "usps-test.zip",
    "magnetic-tiles.zip",
]
CHANGES = {  # scale, JPEG quality
    "JPEG 75": (1, 75),
    "JPEG 40": (1, 40),
    "150%": (1.5, None),
    "75%": (0.75, None),
    "50%": (0.5, None),
    "75%, JPEG 70": (0.75, 70),
}
PLANTED = 200  # of each kind, at most
CELLS = 300
PHASH_BITS = 10  # imagededup's default distance
WRONG = 0.05


def altered(original, scale, quality):
    image, file = as_image(decode(original)), io.BytesIO()
    image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BICUBIC)
    image.save(file, "JPEG" if quality else "BMP", quality=quality)
    return file.getvalue()


def duplicates(datasets, baseline):
    print_header("data", "images", *CHANGES, "all", "others flagged", "pHash: all", "pHash: others flagged")
    for dataset in datasets:
        count, random = len(dataset), np.random.default_rng(1)
        chosen = random.permutation(count)[: len(CHANGES) * min(PLANTED, count // len(CHANGES))]
        kinds = np.arange(len(chosen)) % len(CHANGES)
        changes = list(CHANGES.values())
        planted = [
            altered(dataset.originals[row], *changes[kind])
            for row, kind in zip(chosen.tolist(), kinds, strict=True)
        ]
        together = formats.from_memory([*dataset.originals, *planted])
        small = thumbnails(together, ignore)
        own, copies = small.pixels[:count], small.pixels[count:]
        groups = group_copies(together, small, ignore)
        found, groups = groups[count:] == groups[chosen], groups[:count]
        shares = [*(found[kinds == kind].mean() for kind in range(len(CHANGES))), found.mean()]
        flagged = np.mean(np.bincount(groups)[groups] > 1)
        cells = [*(f"{share:.1%}" for share in shares), f"{flagged:.2%}"]
        print_row(dataset.name, f"{len(own):,}", *cells, *(phash(own, copies, chosen) if baseline else "--"))


def phash(own, copies, chosen):
    """Its recall, and the share of a sample of images that have another within reach."""
    import imagehash

    def codes(pixels):
        return np.array([int(str(imagehash.phash(as_image(image))), 16) for image in pixels], np.uint64)

    known = codes(own)
    found = np.bitwise_count(codes(copies) ^ known[chosen]) <= PHASH_BITS
    flagged = [np.count_nonzero(np.bitwise_count(known ^ code) <= PHASH_BITS) > 1 for code in known[chosen]]
    return f"{found.mean():.1%}", f"{np.mean(flagged):.1%}"


def scale():
    """MNIST, then its transposes as further distinct images."""
    dataset = formats.read(DATA / "mnist")
    digits = prepare(dataset, np.arange(len(dataset)), Preparation(28, 28, 1)).pixels
    digits = np.concatenate([digits, digits[:30_000].swapaxes(1, 2)])
    print_header("images", "seconds to group")
    for count in (25_000, 50_000, 100_000):
        began = time.perf_counter()
        find_candidates(digits[:count])
        print_row(f"{count:,}", f"{time.perf_counter() - began:.1f}")


def with_wrong_labels(path, seed):
    """The training part, with some labels changed at random; and the true class of each of those."""
    dataset = formats.read(path)
    rows, random, classes = dataset.rows(Part.TRAIN), np.random.default_rng(seed), len(dataset.classes)
    originals = dataset.originals
    originals = originals[rows] if isinstance(originals, np.ndarray) else [originals[row] for row in rows]
    labels, sources = dataset.labels[rows], [dataset.sources[row] for row in rows.tolist()]
    wrong = random.permutation(len(rows))[: round(WRONG * len(rows))]
    truth = {sources[row]: dataset.classes[labels[row]] for row in wrong}
    labels[wrong] = (labels[wrong] + random.integers(1, classes, len(wrong))) % classes
    return replace(
        dataset, sources=sources, originals=originals, labels=labels, parts=dataset.parts[rows]
    ), truth


def suspects(paths, seeds, baseline):
    print_header(
        "data",
        "seed",
        "recipe",
        "changed",
        "found",
        "suggestion right",
        "listed",
        "seconds",
        "cleanlab found",
    )
    for path in paths:
        for seed in range(1, seeds + 1):
            dataset, truth = with_wrong_labels(path, seed)
            began = time.perf_counter()
            found = inspect(dataset)
            seconds = f"{time.perf_counter() - began:.0f}"
            hits = [one for one in found.suspects[: len(truth)] if one.source in truth]
            right = np.mean([one.suggested == truth[one.source] for one in hits])
            recipe = found.label_check.recipe
            theirs = f"{cleanlab(dataset, truth):.1%}" if baseline and recipe == "transfer" else ""
            shares = f"{len(hits) / len(truth):.1%}", f"{right:.0%}"
            print_row(dataset.name, seed, recipe, len(truth), *shares, len(found.suspects), seconds, theirs)


def cleanlab(dataset, truth):
    """Its usual use on the same features: five folds of logistic regression, ranked by label quality."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.preprocessing import StandardScaler

    from tellapart.embedding import embed
    from tellapart.recipes.transfer import plan

    rows, settings = np.arange(len(dataset)), plan.Settings()
    form = plan.preparation(survey(dataset, rows), settings, "normal")
    features = embed(prepare(dataset, rows, form).pixels, plan.backbone(form, settings, "normal"), ignore)
    features = StandardScaler().fit_transform(features)
    model = LogisticRegression(alpha=100, max_iter=200)
    chances = cross_val_predict(model, features, dataset.labels, cv=5, method="predict_proba")
    worst = np.argsort(get_label_quality_scores(dataset.labels, chances))[: len(truth)]
    return np.mean([dataset.sources[row] in truth for row in worst])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["duplicates", "cells", "scale", "suspects"])
    parser.add_argument("data", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--alone", action="store_true", help="leave out the baseline")
    arguments = parser.parse_args()
    if arguments.part == "duplicates":
        datasets = map(formats.read, arguments.data or [DATA / name for name in SETS])
        duplicates(datasets, not arguments.alone)
    elif arguments.part == "cells":
        made_up = replace(formats.from_memory(solar_cells(CELLS)), name="made-up solar cells")
        duplicates([made_up], not arguments.alone)
    elif arguments.part == "scale":
        scale()
    else:
        suspects(arguments.data or [DATA / name for name in SETS[:3]], arguments.seeds, not arguments.alone)


if __name__ == "__main__":
    main()
