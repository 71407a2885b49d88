"""Specialist photos: python -m benchmarks.specialists DATA [RUN...]

DATA is coffee-leaves, magnetic-tiles, coffee-leaves-tags, or trashnet-300, which is scored over five folds.
A RUN is normal, best, small, or resnet for the baseline in `benchmarks/resnet.py`. Each is a whole command
with an empty cache; download the networks first.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path
from shutil import copy
from statistics import fmean

from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import DATA, print_header, print_row, run_python, run_tellapart

OPTIONS = {"normal": (), "best": ("--effort", "best"), "small": ("--small",)}
FOLDS = 5
SCORES = ("accuracy", "balanced_accuracy", "mean_average_precision")


def main(name, *runs):
    print_header(name, *SCORES, "seconds")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "data"
        with zipfile.ZipFile(DATA / f"{name.removesuffix('-tags')}.zip") as archive:
            archive.extractall(folder)
        tags = [copy(DATA / f"{name}.csv", folder)] if name.endswith("-tags") else []
        splits = [folder] if (folder / "test").is_dir() else write_folds(folder)
        for run in runs or (*OPTIONS, "resnet"):
            results = [measure(run, split, tags) for split in splits]
            means = {key: fmean(result.get(key) or 0 for result in results) for key in (*SCORES, "seconds")}
            scores = (f"{means[key]:.3f}" if means[key] else "" for key in SCORES)
            print_row(run, *scores, f"{means['seconds']:.0f}")


def write_folds(folder):
    """A copy of the class folders for each fold, with that fold as its test part."""
    paths = sorted(folder.glob("*/*.jpg"))
    labels = [path.parent.name for path in paths]
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(paths, labels)
    splits = [folder.parent / f"fold-{number}" for number in range(FOLDS)]
    for split, (_, held) in zip(splits, folds, strict=True):
        for row, path in enumerate(paths):
            place = split / ("test" if row in held else "train") / path.parent.name
            place.mkdir(parents=True, exist_ok=True)
            copy(path, place)
    return splits


def measure(run, folder, tags):
    """The test scores, and the seconds."""
    if run == "resnet":
        return json.loads(run_python("-m", "benchmarks.resnet", folder, *tags).stdout.splitlines()[-1])
    outcome = run_tellapart("train", *(tags or [folder]), *OPTIONS[run], "-o", folder.parent / f"{run}.onnx")
    return outcome.json["test"] | {"seconds": outcome.seconds}


if __name__ == "__main__":
    main(*sys.argv[1:])
