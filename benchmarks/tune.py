"""`tune` on cifar100-11k, then the `train` command that it prints, scored on the test part."""

import argparse
import shlex
import tempfile
from pathlib import Path

from benchmarks.harness import DATA, print_header, print_row, run_tellapart


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=DATA / "cifar100-11k.zip")
    parser.add_argument("--recipe", default="lenet")
    parser.add_argument("--time", default="5m")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        plot, model = Path(folder) / "plot.png", Path(folder) / "model.onnx"
        search = run_tellapart(
            "tune", arguments.data, "--recipe", arguments.recipe, "--time", arguments.time, "--plot", plot
        )
        found = search.json
        trained = run_tellapart(*shlex.split(found["command"])[1:], "-o", model).json
    pruned = sum(trial["outcome"] != "finished" for trial in found["trials"])
    print_header("search", "trials", "stopped early", "validation in tune", "validation in train", "test")
    scores = (found["validation_accuracy"], trained["validation_accuracy"], trained["test_accuracy"])
    print_row(f"{search.seconds:.0f} s", len(found["trials"]), pruned, *(f"{score:.1%}" for score in scores))
    print(f"\n{found['command']}")


if __name__ == "__main__":
    main()
