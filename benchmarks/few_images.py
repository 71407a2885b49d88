"""The convnet on 15 images a class.

python -m benchmarks.few_images [script] [chinese-numerals] [gtsrb] [--effort E] [--classes N] [--seeds N...]

`script` is an invented one, of 242 characters. The others are drawn at random from their training parts, and
scored on their whole test parts.
"""

import argparse
import os
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

import tellapart
from benchmarks.harness import DATA, print_header, print_row
from benchmarks.invented_script import draw, invent

PER_CLASS = 15
TESTS_PER_CLASS = 10  # of the invented script


def write_script(folder, classes, seed):
    random = np.random.default_rng(seed)
    for number, character in enumerate(invent(classes, seed)):
        for part, count in (("train", PER_CLASS), ("test", TESTS_PER_CLASS)):
            place = folder / part / f"{number:03}"
            place.mkdir(parents=True)
            for _ in range(count):
                draw(character, random).save(place / f"{random.bytes(6).hex()}.png")


def write_sample(folder, name, seed):
    with zipfile.ZipFile(DATA / f"{name}.zip") as archive:
        archive.extractall(folder)
    random = np.random.default_rng(seed)
    for place in sorted((folder / "train").iterdir()):
        for file in random.permutation(sorted(place.iterdir()))[PER_CLASS:]:
            file.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", default=["script", "chinese-numerals", "gtsrb"])
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--classes", type=int, default=242)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments = parser.parse_args()
    print_header("data", "validation", "test", "calibration error", "unfamiliar", "centred", "processor time")
    for name in arguments.sets:
        for seed in arguments.seeds:
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["TELLAPART_CACHE"], folder = scratch, Path(scratch, name)
                if name == "script":
                    write_script(folder, arguments.classes, seed)
                else:
                    write_sample(folder, name, seed)
                start = time.process_time()
                model = tellapart.train(folder, recipe="convnet", effort=arguments.effort, seed=seed)
                seconds = time.process_time() - start
                tested = model.evaluate(folder)
            print_row(
                name,
                f"{model.summary.validation.accuracy:.1%}",
                f"{model.summary.test.accuracy:.1%}",
                f"{tested.calibration_error:.1%}",
                f"{tested.unfamiliar / model.summary.test.images:.1%}",
                model.card.settings.get("centre"),
                f"{seconds:.0f} s",
            )


if __name__ == "__main__":
    main()
