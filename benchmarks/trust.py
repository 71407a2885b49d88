"""Calibration, verdicts and unfamiliarity on test data, beside what the top probability alone would give."""

import argparse
import tempfile
import time
from unittest.mock import patch

import numpy as np
from sklearn.metrics import roc_auc_score

import tellapart
from benchmarks.cached import from_cache
from benchmarks.harness import DATA, FASHION, print_header, print_row
from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.training import finishing

STRANGERS = 1000
DRAWS = 5  # of the classes to leave out; the figure depends much on which they are


def part(path, which=Part.TEST):
    """Images and their labels."""
    dataset = formats.read(path)
    rows = dataset.rows(which)
    return [dataset.originals[row] for row in rows], np.array(dataset.classes)[dataset.labels[rows]]


def column(predictions, name):
    return np.array([getattr(prediction, name) for prediction in predictions])


def turned_away(model, known, strangers, rival=None):
    """For each set, the share called unfamiliar, and the share below the confidence of 95% of `known`.

    That confidence is the `rival`'s, if there is one.
    """
    sets = [known, *map(list, strangers)]
    answers = [model.predict(images) for images in sets]
    confidences = [column(some, "confidence") for some in (map(rival.predict, sets) if rival else answers)]
    least = np.quantile(confidences[0], 0.05)
    return [
        f"{np.mean(column(some, 'verdict') == 'unfamiliar'):.1%} ({np.mean(confidence < least):.0%})"
        for some, confidence in zip(answers, confidences, strict=True)
    ]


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
        # A model of ink loses its confidence where it finds an image unfamiliar, so it is no fair baseline.
        model, plain = (
            tellapart.train(DATA / "mnist", recipe=recipe, effort=effort, seed=seed, ink=ink)
            for ink in (True, False)
        )
        cells = turned_away(model, known, strangers, plain)
        print_row(f"{recipe}, {effort}", *scores(model, DATA / "mnist"), *cells)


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
    print_header("a fifth of cifar100-11k's classes left out", "AUROC", "by the top probability")
    results = []
    for draw in range(seed, seed + DRAWS):
        classes = np.random.default_rng(draw).permutation(np.unique(labels))
        left_out = classes[: len(classes) // 5]
        rows = np.flatnonzero(~np.isin(labels, left_out))
        model = tellapart.train([images[row] for row in rows], labels[rows], recipe="transfer", seed=draw)
        (probabilities, unfamiliarity), new = from_cache(model, test_images), np.isin(test_labels, left_out)
        results.append([roc_auc_score(new, sign) for sign in (unfamiliarity, -probabilities.max(axis=1))])
        print_row(f"seed {draw}", *(f"{area:.3f}" for area in results[-1]))
    print_row("mean", *(f"{area:.3f}" for area in np.mean(results, axis=0)))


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
