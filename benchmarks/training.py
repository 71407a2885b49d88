"""The convnet and LeNet beside their baselines.

python -m benchmarks.training [fast] [normal] [best] [lenet] [others] [time] [--seeds N...]
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean, median

from benchmarks.harness import DATA, FASHION, print_header, print_row, run_python, run_tellapart

OTHERS = [DATA / "chinese-numerals.zip", DATA / "gtsrb.zip", FASHION]
BUDGETS = [("mnist", 10), ("gtsrb.zip", 25), ("cifar100-11k.zip", 20), ("cifar100-11k.zip", 90)]
LENET_STEPS = 500


def train(data, folder, *options):
    return run_tellapart("train", data, "-o", folder / "model.onnx", "--device", "cpu", *options)


def accuracies(values):
    return f"{mean(values):.2%} ({', '.join(f'{value:.2%}' for value in values)})"


def mnist(efforts, seeds, folder):
    baseline, runs = [], {effort: [] for effort in efforts}
    for seed in seeds:
        baseline.append(run_python("-m", "benchmarks.baselines", "one-epoch", seed))
        for effort in efforts:
            runs[effort].append(train(DATA / "mnist", folder, "--effort", effort, "--seed", seed))
    loop, script = (
        median(run.json["loop_seconds"] for run in baseline),
        median(run.seconds for run in baseline),
    )
    print_header("MNIST", "test accuracy", "fit", "fit / loop", "command", "command / script", "peak")
    scores = accuracies([run.json["accuracy"] for run in baseline])
    print_row(
        "one-epoch net", scores, f"{loop:.2f} s", 1, f"{script:.1f} s", 1, f"{baseline[0].peak_mb:.0f} MB"
    )
    for effort, outcomes in runs.items():
        fit, whole = (
            median(run.json["fit_seconds"] for run in outcomes),
            median(run.seconds for run in outcomes),
        )
        print_row(
            effort,
            accuracies([run.json["test_accuracy"] for run in outcomes]),
            *(f"{fit:.2f} s", f"{fit / loop:.3g}", f"{whole:.1f} s", f"{whole / script:.3g}"),
            f"{max(run.peak_mb for run in outcomes):.0f} MB",
        )


def lenet(seeds, folder):
    eager, ours = [], []
    for _ in seeds:
        eager.append(run_python("-m", "benchmarks.baselines", "lenet", LENET_STEPS).json["loop_seconds"])
        options = ("--recipe", "lenet", "--set", f"steps={LENET_STEPS}")
        ours.append(train(DATA / "cifar100-11k.zip", folder, *options).json["fit_seconds"])
    print_header("eager LeNet", "lenet", "speed-up")
    steps = (f"{1000 * median(times) / LENET_STEPS:.1f} ms a step" for times in (eager, ours))
    print_row(*steps, f"{median(eager) / median(ours):.2f}x")


def others(seeds, folder):
    print_header("data", "recipe", "test accuracy", "fit")
    for data in OTHERS:
        runs = [train(data, folder, "--seed", seed).json for seed in seeds]
        fit = median(run["fit_seconds"] for run in runs)
        recipes = ", ".join({run["recipe"] for run in runs})
        print_row(data.stem, recipes, accuracies([run["test_accuracy"] for run in runs]), f"{fit:.0f} s")


def budgets(folder):
    print_header("data", "--time", "whole command", "recipe", "test accuracy")
    for name, seconds in BUDGETS:
        run = train(DATA / name, folder, "--time", seconds)
        result = run.json["recipe"], f"{run.json['test_accuracy']:.1%}"
        print_row(Path(name).stem, f"{seconds} s", f"{run.seconds:.1f} s", *result)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["fast", "normal", "best", "lenet", "others", "time"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    parts, seeds = arguments.parts, arguments.seeds
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if efforts := [part for part in parts if part in ("fast", "normal", "best")]:
            mnist(efforts, seeds, folder)
        if "lenet" in parts:
            lenet(seeds, folder)
        if "others" in parts:
            others(seeds, folder)
        if "time" in parts:
            budgets(folder)


if __name__ == "__main__":
    main()
