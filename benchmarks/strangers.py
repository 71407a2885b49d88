"""What each model makes of images from every other data set: the share unfamiliar, and the share accepted."""

import argparse

import numpy as np

import tellapart
from benchmarks.harness import DATA, FASHION, print_header, print_row
from tellapart import formats
from tellapart.core.dataset import Part

STRANGERS = 100  # from each set
FLOWERS = ("orchid", "poppy", "rose", "sunflower", "tulip")
SETS = {
    "cifar": DATA / "cifar100-11k.zip",
    "trashnet": DATA / "trashnet-300.zip",
    "coffee": DATA / "coffee-leaves.zip",
    "tiles": DATA / "magnetic-tiles.zip",
    "gtsrb": DATA / "gtsrb.zip",
    "fashion": FASHION,
    "chinese": DATA / "chinese-numerals.zip",
    "mnist": DATA / "mnist",
}
# Each model's data, and the classes that it keeps if not all.
MODELS = {name: (name, None) for name in SETS} | {
    "five flowers": ("cifar", FLOWERS),
    "five signs": ("gtsrb", slice(0, None, 9)),
}


def examples(dataset, part, classes=None):
    """The images and labels of one part. A set without a test part lends every fifth image as one."""
    rows = dataset.rows(part)
    if not len(dataset.rows(Part.TEST)):
        rows = np.flatnonzero((np.arange(len(dataset)) % 5 == 0) == (part == Part.TEST))
    labels = np.array(dataset.classes)[dataset.labels[rows]]
    if classes:
        kept = np.isin(labels, dataset.classes[classes] if isinstance(classes, slice) else classes)
        rows, labels = rows[kept], labels[kept]
    return [dataset.originals[row] for row in rows], labels


def shares(model, images):
    verdicts = np.array([answer.verdict for answer in model.predict(images)])
    return f"{100 * np.mean(verdicts == 'unfamiliar'):.3g} / {100 * np.mean(verdicts == 'accept'):.3g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    datasets = {name: formats.read(path) for name, path in SETS.items()}
    strangers = {}
    for name, dataset in datasets.items():
        rows = np.random.default_rng(1).permutation(len(dataset))[:STRANGERS]
        strangers[name] = [dataset.originals[row] for row in rows]

    print_header("model", "recipe", "validation", "test", "its test images", *SETS)
    for title in parser.parse_args().models:
        name, classes = MODELS[title]
        test = examples(datasets[name], Part.TEST, classes)
        if classes or not len(datasets[name].rows(Part.TEST)):
            model = tellapart.train(*examples(datasets[name], Part.TRAIN, classes), test=test)
        else:
            model = tellapart.train(datasets[name])
        summary = model.summary
        scores = f"{summary.validation.accuracy:.2%}", f"{summary.test.accuracy:.2%}"
        others = (shares(model, strangers[other]) if other != name else "" for other in SETS)
        print_row(title, summary.recipe, *scores, shares(model, test[0]), *others)


if __name__ == "__main__":
    main()
