"""The mlp recipe on MNIST, beside the textbook loop that it reproduces."""

import argparse
import gzip
import tempfile
import time
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.harness import DATA, print_header, print_row, run_tellapart
from tellapart.recipes.mlp_plain import train_epoch

EPOCHS = 5
SAMPLE = 5000  # steps of the textbook loop to time; each costs the same


def training_data():
    """MNIST's inputs and targets, in float64."""
    images = gzip.decompress((DATA / "mnist" / "train-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((DATA / "mnist" / "train-labels-idx1-ubyte.gz").read_bytes())[8:]
    inputs = np.frombuffer(images, np.uint8).reshape(-1, 784) / 255 * 0.99 + 0.01
    targets = np.where(np.frombuffer(labels, np.uint8)[:, None] == np.arange(10), 0.99, 0.01)
    return inputs, targets


def textbook_seconds(inputs, targets, epochs):
    """The plain loop alone: reading and scaling the images are not timed."""
    random = np.random.default_rng(0)
    w, v = random.normal(0, 784**-0.5, (500, 784)), random.normal(0, 500**-0.5, (10, 500))
    start = time.perf_counter()
    for _ in range(epochs):
        train_epoch(w, v, inputs, targets, rate=0.1)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--full", action="store_true", help="run the whole textbook loop, which takes minutes"
    )
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    inputs, targets = training_data()
    steps = EPOCHS * len(inputs)
    images, epochs = (len(inputs), EPOCHS) if options.full else (SAMPLE, 1)
    timed = images * epochs
    baseline = textbook_seconds(inputs[:images], targets[:images], epochs) * steps / timed
    with tempfile.TemporaryDirectory() as folder:
        train = "train", DATA / "mnist", "--recipe", "mlp", "-o", Path(folder, "mlp.onnx")
        run_tellapart(*train, "--set", "epochs=1")  # so that the compiled code is cached
        runs = [run_tellapart(*train, "--seed", seed, "--validation", 0) for seed in range(options.seeds)]
    seconds = mean(run.json["fit_seconds"] for run in runs)
    accuracy = mean(run.json["test_accuracy"] for run in runs)

    print_header("run", "test accuracy", "fit", "speed")
    print_row(f"textbook loop, {timed:,} of {steps:,} steps timed", "", f"{baseline:.0f} s", "1x")
    print_row(
        f"mlp, mean of {len(runs)} seeds", f"{accuracy:.2%}", f"{seconds:.2f} s", f"{baseline / seconds:.0f}x"
    )


if __name__ == "__main__":
    main()
