"""The mlp recipe on MNIST, beside the textbook loop that it reproduces."""

import argparse
import gzip
import tempfile
import time
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.harness import DATA, print_header, print_row, run_tellapart

EPOCHS = 5
SAMPLE = 5000  # steps of the textbook loop to time; each costs the same


def csv_lines():
    images = gzip.decompress((DATA / "mnist" / "train-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((DATA / "mnist" / "train-labels-idx1-ubyte.gz").read_bytes())[8:]
    return [
        ",".join(map(str, [label, *images[784 * row : 784 * row + 784]])) for row, label in enumerate(labels)
    ]


def textbook_seconds(lines):
    """Float64, one image and one outer product at a time, parsing the image's line at each step."""
    random = np.random.default_rng(0)
    w, v = random.normal(0, 784**-0.5, (500, 784)), random.normal(0, 500**-0.5, (10, 500))
    start = time.perf_counter()
    for line in lines:
        label, *pixels = line.split(",")
        x = np.asarray(pixels, float) / 255 * 0.99 + 0.01
        target = np.full(10, 0.01)
        target[int(label)] = 0.99
        h = 1 / (1 + np.exp(-w.dot(x)))
        o = 1 / (1 + np.exp(-v.dot(h)))
        e = target - o
        d = v.T.dot(e) * h * (1 - h)
        v += np.outer(0.1 * e * o * (1 - o), h)
        w += np.outer(0.1 * d, x)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--full", action="store_true", help="run the whole textbook loop, which takes minutes"
    )
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    lines = csv_lines() * EPOCHS
    timed = lines if options.full else lines[:SAMPLE]
    baseline = textbook_seconds(timed) * len(lines) / len(timed)
    with tempfile.TemporaryDirectory() as folder:
        train = "train", DATA / "mnist", "--recipe", "mlp", "-o", Path(folder, "mlp.onnx")
        run_tellapart(*train, "--set", "epochs=1")  # so that the compiled code is cached
        runs = [run_tellapart(*train, "--seed", seed, "--validation", 0) for seed in range(options.seeds)]
    seconds = mean(run.json["fit_seconds"] for run in runs)
    accuracy = mean(run.json["test_accuracy"] for run in runs)

    print_header("run", "test accuracy", "fit", "speed")
    print_row(f"textbook loop, {len(timed):,} of {len(lines):,} steps timed", "", f"{baseline:.0f} s", "1x")
    print_row(
        f"mlp, mean of {len(runs)} seeds", f"{accuracy:.2%}", f"{seconds:.2f} s", f"{baseline / seconds:.0f}x"
    )


if __name__ == "__main__":
    main()
