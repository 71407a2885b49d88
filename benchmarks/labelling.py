"""Accuracy for few answers, the wait for the next question, and memory for a large folder.

python -m benchmarks.labelling [cifar] [trashnet] [chinese] [wait] [memory]

The true labels play the person. Embeddings go to the usual cache, so only the first run is slow.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from starlette.testclient import TestClient

import tellapart
from benchmarks.harness import DATA, print_header, print_row
from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.core.splitting import folds
from tellapart.formats.building import label_texts
from tellapart.imaging.decoding import as_image, decode
from tellapart.web.labelling import Desk, create_app

ROUND = 20  # images asked for at a time


def unsorted(place, dataset, rows):
    """Write the rows to a folder under names that tell nothing. Gives the folder and each path's label."""
    folder, labels = Path(tempfile.mkdtemp(dir=place)), label_texts(dataset)
    truth = {}
    for number, row in enumerate(np.random.default_rng(0).permutation(rows).tolist()):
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
    predictions = model.predict(images)
    right = [prediction.label == label for prediction, label in zip(predictions, labels, strict=True)]
    return np.mean(right), np.mean([prediction.confidence for prediction in predictions])


def exam_of(dataset, rows):
    labels = label_texts(dataset)
    return [dataset.originals[row] for row in rows.tolist()], [labels[row] for row in rows]


def on_test_part(place, name, counts, ways):
    dataset = formats.read(DATA / f"{name}.zip")
    folder, truth = unsorted(place, dataset, dataset.rows(Part.TRAIN))
    exam = exam_of(dataset, dataset.rows(Part.TEST))
    print_header(name, "answers", "classes found", "recipe", "accuracy", "mean confidence")
    for way in ways:
        for count, (model, *scores) in zip(counts, accuracies(folder, truth, counts, exam, way), strict=True):
            print_row(
                way, count, len(model.classes), model.card.recipe, *(f"{score:.1%}" for score in scores)
            )


def trashnet(place, counts=(12, 30, 60)):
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
    """Noisy copies of the 11,000 images. The backbone sees 28 pixels: quicker, with features just as wide."""
    dataset, random = formats.read(DATA / "cifar100-11k.zip"), np.random.default_rng(0)
    rows, folder, truth = dataset.rows(Part.TRAIN), Path(tempfile.mkdtemp(dir=place)), {}
    for number, row in enumerate(np.resize(rows, count).tolist()):
        pixels = decode(dataset.originals[row])
        as_image(pixels ^ random.integers(0, 16, pixels.shape, np.uint8)).save(
            path := folder / f"{number}.bmp"
        )
        truth[str(path)] = dataset.classes[dataset.labels[row]]
    labeller = tellapart.Labeller(folder, settings={"size": 28}, prepare=False)
    waits = work_through(labeller, truth, 150)
    labeller.model()
    labeller.export(place / "labels.csv")
    print_header("images", "median wait", "longest wait", "peak memory, with training and export")
    print_row(f"{count:,}", *waits, f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


PARTS = {
    "memory": memory,  # first, since the peak is the whole process's
    "wait": wait,
    "cifar": lambda place: on_test_part(place, "cifar100-11k", (100, 200, 500), ("ask", "draw")),
    "trashnet": trashnet,
    "chinese": lambda place: on_test_part(place, "chinese-numerals", (300,), ("ask",)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    for part in parser.parse_args().parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
