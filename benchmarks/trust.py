"""Calibration, verdicts and unfamiliarity on test data, beside what the top probability alone would give."""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.metrics import roc_auc_score

import tellapart
from benchmarks.harness import DATA, print_header, print_row
from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.workflows import finishing

FASHION = Path("/usr/share/datasets/fashion-mnist")  # from Debian's dataset-fashion-mnist
STRANGERS = 1000


def part(path, which=Part.TEST):
    """Images and their labels."""
    dataset = formats.read(path)
    rows = dataset.rows(which)
    return [dataset.originals[row] for row in rows], np.array(dataset.classes)[dataset.labels[rows]]


def column(predictions, name):
    return np.array([getattr(prediction, name) for prediction in predictions])


def turned_away(model, known, strangers):
    """For each set, the share called unfamiliar, and the share below the confidence of 95% of `known`."""
    answers = model.predict(known)
    least = np.quantile(column(answers, "confidence"), 0.05)
    cells = []
    for predictions in (answers, *(model.predict(list(images)) for images in strangers)):
        ours = np.mean(column(predictions, "verdict") == "unfamiliar")
        cells.append(f"{ours:.1%} ({np.mean(column(predictions, 'confidence') < least):.0%})")
    return cells


def scores(model, path):
    result = model.evaluate(path)
    accepted = result.accepted / result.score.images, result.accepted_right / max(1, result.accepted)
    return f"{result.accuracy:.2%}", f"{result.calibration_error:.3f}", *(f"{x:.1%}" for x in accepted)


def digits(seed):
    random, known = np.random.default_rng(0), part(DATA / "mnist")[0]
    noise = random.integers(0, 256, (STRANGERS, 28, 28), np.uint8)
    blanks = np.arange(256, dtype=np.uint8)[:, None, None] * np.ones((28, 28), np.uint8)
    strangers = part(FASHION)[0], noise, blanks
    figures = "accuracy", "calibration error", "accepted", "of those, right"
    print_header("MNIST model", *figures, "MNIST", "Fashion-MNIST", "noise", "blanks")
    for recipe, effort in (("convnet", "fast"), ("convnet", "normal"), ("mlp", "normal")):
        model = tellapart.train(DATA / "mnist", recipe=recipe, effort=effort, seed=seed)
        print_row(
            f"{recipe}, {effort}", *scores(model, DATA / "mnist"), *turned_away(model, known, strangers)
        )


def cost(seed):
    spent, fit_trust = [], finishing.fit_trust

    def timed(*arguments, **options):
        start = time.perf_counter()
        result = fit_trust(*arguments, **options)
        spent.append(time.perf_counter() - start)
        return result

    with (
        patch.object(finishing, "fit_trust", timed),
        tempfile.TemporaryDirectory() as cache,
        patch.dict("os.environ", TELLAPART_CACHE=cache),
    ):
        model = tellapart.train(DATA / "mnist", recipe="convnet", effort="fast", seed=seed)
    print_header("MNIST, convnet, fast", "seconds")
    print_row("fitting the network", f"{model.summary.fit_seconds:.2f}")
    print_row("calibration, summaries and thresholds", f"{spent[0]:.3f}")


def trash(seed):
    images, labels = part(DATA / "trashnet-300.zip", Part.TRAIN)
    rows = np.random.default_rng(seed).permutation(len(labels))
    test, train = np.split(rows, [len(rows) // 5])
    model = tellapart.train([images[row] for row in train], labels[train], recipe="transfer", seed=seed)
    signs = part(DATA / "gtsrb.zip")[0][::4]
    print_header("model", f"{len(test)} other trashnet photos", f"{len(signs)} traffic signs")
    print_row("trashnet, transfer", *turned_away(model, [images[row] for row in test], [signs]))


def cifar(seed):
    path = DATA / "cifar100-11k.zip"
    images, labels = part(path, Part.TRAIN)
    model = tellapart.train(images, labels, recipe="transfer", seed=seed)
    print_header("cifar100-11k model", "accuracy", "calibration error", "accepted", "of those, right")
    print_row("transfer", *scores(model, path))


def unseen(seed):
    path = DATA / "cifar100-11k.zip"
    (images, labels), (test_images, test_labels) = part(path, Part.TRAIN), part(path)
    classes = np.random.default_rng(seed).permutation(np.unique(labels))
    left_out = classes[: len(classes) // 5]
    rows = np.flatnonzero(~np.isin(labels, left_out))
    model = tellapart.train([images[row] for row in rows], labels[rows], recipe="transfer", seed=seed)
    answers, new = model.predict(test_images), np.isin(test_labels, left_out)
    print_header("a fifth of cifar100-11k's classes left out", "AUROC")
    print_row("unfamiliarity", f"{roc_auc_score(new, column(answers, 'unfamiliarity')):.3f}")
    print_row("top probability", f"{roc_auc_score(new, -column(answers, 'confidence')):.3f}")


def main():
    checks = {check.__name__: check for check in (cost, digits, trash, cifar, unseen)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=checks, default=checks)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.only:
        checks[name](options.seed)


if __name__ == "__main__":
    main()
