"""Time every feature: python -m benchmarks.features [FEATURE...] [--inputs FOLDER]

The first run makes the inputs, 2 GB, and later runs find them again.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.features.rows import ROWS, STREAMING
from benchmarks.harness import print_header, print_row

FEATURES = list(dict.fromkeys(row.feature for row in ROWS))
ON_REQUEST = ["stream"]  # the memory of every output of predict and convert


@cache
def measure(way, inputs):
    with tempfile.TemporaryDirectory(dir=inputs) as outputs:
        outcome = way(inputs, Path(outputs))
    return outcome.seconds, outcome.peak_mb


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "features", nargs="*", help=f"any of {', '.join(FEATURES)}, which all run by default; or stream"
    )
    parser.add_argument("--inputs", type=Path, default=Path(tempfile.gettempdir(), "tellapart-benchmark"))
    options = parser.parse_args()
    if unknown := set(options.features) - {*FEATURES, *ON_REQUEST}:
        parser.error(f"no such feature: {', '.join(unknown)}")
    subprocess.run([sys.executable, "-m", "benchmarks.features.inputs", options.inputs], check=True)
    print_header("feature", "job", "through", "time", "peak memory", "beside", "its time", "ratio")
    for feature, job, interface, way, yardstick in ROWS + STREAMING:
        if feature not in (options.features or FEATURES):
            continue
        seconds, peak = measure(way, options.inputs)
        beside = "", "", ""
        if yardstick:
            its = yardstick.times * measure(yardstick.way, options.inputs)[0]
            beside = yardstick.name, duration(its), f"{seconds / its:.2f}"
        print_row(feature, job, interface, duration(seconds), f"{peak:,.0f} MB", *beside)


if __name__ == "__main__":
    main()
