"""Accuracy for few answers, the wait for the next question, and memory for a large folder.

python -m benchmarks.labelling [cifar] [trashnet] [chinese] [wait] [memory]

The true labels play the person. Embeddings go to the usual cache, so only the first run is slow.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from starlette.testclient import TestClient

import tellapart
from benchmarks.cached import from_cache
from benchmarks.harness import DATA, print_header, print_row
from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.core.splitting import folds
from tellapart.embedding import Backbone, embed
from tellapart.embedding.extractor import Extractor
from tellapart.formats.building import label_texts
from tellapart.imaging.batches import prepare
from tellapart.imaging.preparation import Preparation
from tellapart.web.labelling import Desk, create_app

ROUND = 20  # images asked for at a time


def unsorted(place, dataset, rows, most=None):
    """Write the rows to a folder under names that tell nothing. Gives the folder and each path's label."""
    folder, labels = Path(tempfile.mkdtemp(dir=place)), label_texts(dataset)
    truth = {}
    for number, row in enumerate(np.random.default_rng(0).permutation(rows)[:most].tolist()):
        (path := folder / f"{number}.png").write_bytes(dataset.originals[row])
        truth[str(path)] = labels[row]
    return folder, truth


def accuracies(folder, truth, counts, exam, way):
    """The model after each count of answers, and its evaluation. `way` is "ask" or "draw"."""
    labeller = tellapart.Labeller(folder, answers=folder.with_name(f"{folder.name}-{way}.db"))
    for count in counts:
        while left := count - len(labeller.labels):
            labeller.answer({path: truth[path] for path in getattr(labeller, way)(min(ROUND, left))})
        yield (model := labeller.model()), *judge(model, *exam)


def judge(model, images, labels):
    """Accuracy, in which a class that no answer has named counts as wrong; and mean confidence."""
    if model.card.backbone and not model.card.preparation.ink:
        probabilities = from_cache(model, images)[0]
    else:
        probabilities = np.array([prediction.probabilities for prediction in model.predict(images)])
    right = np.array(model.classes)[probabilities.argmax(axis=1)] == labels
    return right.mean(), probabilities.max(axis=1).mean()


def exam_of(dataset, rows):
    labels = label_texts(dataset)
    return [dataset.originals[row] for row in rows.tolist()], [labels[row] for row in rows]


def on_test_part(place, name, counts, ways, most=None):
    dataset = formats.read(DATA / f"{name}.zip")
    folder, truth = unsorted(place, dataset, dataset.rows(Part.TRAIN), most)
    exam = exam_of(dataset, dataset.rows(Part.TEST))
    print_header(name, "answers", "classes found", "recipe", "accuracy", "mean confidence")
    for way in ways:
        for count, (model, *scores) in zip(counts, accuracies(folder, truth, counts, exam, way), strict=True):
            print_row(
                way, count, len(model.classes), model.card.recipe, *(f"{score:.1%}" for score in scores)
            )


def trashnet(place, counts=(24,)):
    """It has no test part, so each fifth is held out in turn."""
    dataset = formats.read(DATA / "trashnet-300.zip")
    rows, results = np.arange(len(dataset)), {"ask": [], "draw": []}
    for held in folds(rows, dataset.labels, rows, 5, 0):
        folder, truth = unsorted(place, dataset, np.setdiff1d(rows, held))
        for way, runs in results.items():
            runs.append(
                [score for _, score, _ in accuracies(folder, truth, counts, exam_of(dataset, held), way)]
            )
    print_header("trashnet-300", *(f"{count} answers" for count in counts))
    for way, runs in results.items():
        print_row(way, *(f"{score:.1%}" for score in np.mean(runs, axis=0)))


def work_through(labeller, truth, questions):
    """Use the page's routes as a careful person would. Gives the waits from answer to next images."""
    waits = []
    with TestClient(create_app(Desk(labeller))) as client:
        while client.get("/start").json()["running"]:
            time.sleep(0.2)
        images = client.get("/question").json()["question"]["images"]
        for _ in range(questions):
            labels = {image["key"]: truth[str(labeller.folder / image["name"])] for image in images}
            label = labels[images[0]["key"]]
            keys, odd = ([key for key in labels if (labels[key] == label) == kept] for kept in (True, False))
            began = time.perf_counter()
            client.post("/answer", json={"label": label, "keys": keys, "odd": odd}).raise_for_status()
            images = client.get("/question").json()["question"]["images"]
            for image in images:
                client.get(f"/image/{image['key']}").raise_for_status()
            waits.append(time.perf_counter() - began)
    return [f"{1000 * wait:.0f} ms" for wait in np.percentile(waits, [50, 100])]


def wait(place):
    dataset = formats.read(DATA / "cifar100-11k.zip")
    folder, truth = unsorted(place, dataset, dataset.rows(Part.TRAIN))
    waits = work_through(labeller := tellapart.Labeller(folder, prepare=False), truth, 200)
    answers, guesses, _ = labeller.session.guesses()
    paths = labeller.session.images.paths(rows := np.flatnonzero(answers.open))
    right = np.mean(
        [answers.classes[guesses[row]] == truth[path] for row, path in zip(rows, paths, strict=True)]
    )
    print_header("images", "questions", "median wait", "longest wait", "estimate shown", "guesses right")
    estimate = "{0.accuracy:.0%} ({0.low:.0%} to {0.high:.0%})".format(labeller.estimate())
    print_row(f"{len(truth):,}", 200, *waits, estimate, f"{right:.0%}")


def memory(place, count=100_000):
    """Noisy copies of the 11,000 images. To spare half an hour, their features are noisy copies too."""
    dataset, random = formats.read(DATA / "cifar100-11k.zip"), np.random.default_rng(0)
    rows, folder, truth = dataset.rows(Part.TRAIN), Path(tempfile.mkdtemp(dir=place)), {}
    pixels = prepare(dataset, rows, Preparation(32, 32, 3)).pixels
    real, places = embed(pixels, Backbone()), np.arange(count) % len(rows)
    for number, row in enumerate(places.tolist()):
        noisy = pixels[row] ^ random.integers(0, 16, pixels[row].shape, np.uint8)
        (path := folder / f"{number}.ppm").write_bytes(b"P6 32 32 255\n" + noisy.tobytes())
        truth[str(path)] = dataset.classes[dataset.labels[rows[row]]]
    queue = iter(places)

    def copies(_, images):
        features = real[np.fromiter(queue, np.intp, len(images))]
        return features + real.std(axis=0) * random.standard_normal(features.shape, np.float32)

    with mock.patch.object(Extractor, "embed", copies):
        waits = work_through(labeller := tellapart.Labeller(folder, prepare=False), truth, 100)
    labeller.model()
    labeller.export(place / "labels.csv")
    print_header("images", "median wait", "longest wait", "peak memory, with training and export")
    print_row(f"{count:,}", *waits, f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


PARTS = {
    "memory": memory,  # first, since the peak is the whole process's
    "wait": wait,
    "cifar": lambda place: on_test_part(place, "cifar100-11k", (100, 200, 500), ("ask", "draw")),
    "trashnet": trashnet,
    "chinese": lambda place: on_test_part(place, "chinese-numerals", (300,), ("ask",), most=3000),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    for part in parser.parse_args().parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
