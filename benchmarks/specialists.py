"""Specialist photos: python -m benchmarks.specialists DATA [RUN...]

DATA is coffee-leaves, magnetic-tiles or coffee-leaves-tags. A RUN is normal, best, small, or resnet for the
baseline in `benchmarks/resnet.py`. Each is a whole command with an empty cache; download the networks first.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path
from shutil import copy

from benchmarks.harness import DATA, print_header, print_row, run_python, run_tellapart

OPTIONS = {"normal": (), "best": ("--effort", "best"), "small": ("--small",)}
SCORES = ("accuracy", "balanced_accuracy", "mean_average_precision")


def main(name, *runs):
    print_header(name, *SCORES, "seconds")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "data"
        with zipfile.ZipFile(DATA / f"{name.removesuffix('-tags')}.zip") as archive:
            archive.extractall(folder)
        tags = [copy(DATA / f"{name}.csv", folder)] if name.endswith("-tags") else []
        for run in runs or (*OPTIONS, "resnet"):
            if run == "resnet":
                scores = json.loads(
                    run_python("-m", "benchmarks.resnet", folder, *tags).stdout.splitlines()[-1]
                )
                seconds = scores["seconds"]
            else:
                outcome = run_tellapart(
                    "train", *(tags or [folder]), *OPTIONS[run], "-o", f"{scratch}/{run}.onnx"
                )
                scores, seconds = outcome.json["test"], outcome.seconds
            print_row(
                run, *(f"{scores[key]:.3f}" if scores.get(key) else "" for key in SCORES), f"{seconds:.0f}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
