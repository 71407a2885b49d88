"""Training on an idle computer and beside busy processes. Needs Linux, and nothing else running.

    python -m benchmarks.busy [convnet] [mlp] [head] [predict] [--rounds N] [--busy N] [--ways WAY...]

Each job runs in a new process, through the Python API, with torch already imported. The ways are `default`;
`spinning`, which ignores the load as PyTorch, numba and OpenBLAS do by themselves; and `fixed`, with
OMP_NUM_THREADS set, so that the load cannot change the model.
"""

import argparse
import hashlib
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from statistics import median

import numpy as np

from benchmarks.harness import DATA, print_header, print_row, run_python
from tellapart.core.machine import cores
from tellapart.core.splitting import Split

WAYS = ["default", "spinning", "fixed"]
HEAD_SHAPE = (3000, 768, 20)  # images, features and classes


def train(**options):
    import tellapart

    model = tellapart.train(DATA / "mnist", **options)
    return model.summary.fit_seconds, model.file.content


def convnet():
    import torch  # noqa: F401

    return train(effort="fast")


def mlp():
    return train(recipe="mlp")


def head():
    from tellapart.recipes.contract import Examples
    from tellapart.recipes.head import fit_head

    images, width, classes = HEAD_SHAPE
    random = np.random.default_rng(0)
    labels = random.integers(0, classes, images)
    centres = 0.1 * random.standard_normal((classes, width), np.float32)
    features = centres[labels] + random.standard_normal((images, width), np.float32)
    rows = np.arange(images)
    began = time.perf_counter()
    fitted = fit_head(features, Examples(None, labels, classes, Split(rows, rows[:0], rows))).final
    return time.perf_counter() - began, fitted.weight.tobytes()


def predict():
    import tellapart

    model = tellapart.load("digits")
    began = time.perf_counter()
    accuracy = model.evaluate(DATA / "mnist").accuracy
    return time.perf_counter() - began, str(accuracy).encode()


JOBS = {job.__name__: job for job in (convnet, mlp, head, predict)}


def ignore_the_load(job):
    from tellapart.core import load

    load.LOOK_SECONDS = math.inf
    if job == "head":
        from tellapart.recipes import head, logistic

        head.one_blas_thread = logistic.one_blas_thread = nullcontext
        logistic.PART_COST = 10**15


def run_here(job, way):
    if way == "spinning":
        ignore_the_load(job)
    seconds, result = JOBS[job]()
    print(json.dumps({"seconds": seconds, "result": hashlib.sha256(result).hexdigest()}))


def run_apart(job, way):
    with tempfile.TemporaryDirectory() as cache:
        env = {"TELLAPART_CACHE": cache}
        if way == "fixed":
            env["OMP_NUM_THREADS"] = str(cores())
        return run_python("-m", "benchmarks.busy", job, "--here", way, env=env).json


@contextmanager
def busy_processes(count):
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def compare(job, ways, rounds, busy):
    """The ways take turns within each round, so that a change in the machine's speed falls on all alike."""
    runs = defaultdict(list)
    for _ in range(rounds):
        for count in (0, busy):
            with busy_processes(count):
                for way in ways:
                    runs[way, count].append(run_apart(job, way))
    for way in ways:
        idle, loaded = ([run["seconds"] for run in runs[way, count]] for count in (0, busy))
        results = {run["result"] for count in (0, busy) for run in runs[way, count]}
        slowdown = f"{median(loaded) / median(idle):.1f}x"
        print_row(job, way, spread(idle), spread(loaded), slowdown, "yes" if len(results) == 1 else "no")


def spread(seconds):
    return f"{median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--busy", type=int, default=2, help="busy processes")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS[:2])
    parser.add_argument("--here", choices=WAYS, help="run one job in this process")
    arguments = parser.parse_args()
    if arguments.here:
        run_here(arguments.jobs[0], arguments.here)
        return
    for name in ("OMP_NUM_THREADS", "OMP_WAIT_POLICY"):
        os.environ.pop(name, None)
    print_header("job", "way", "idle", f"beside {arguments.busy} busy processes", "slowdown", "same result")
    for job in arguments.jobs:
        compare(job, arguments.ways, arguments.rounds, arguments.busy)


if __name__ == "__main__":
    main()
