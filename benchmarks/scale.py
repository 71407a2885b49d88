"""Data larger than memory, and several ranks.

python -m benchmarks.scale [memory] [head] [ranks] [--folder PLACE]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

import tellapart
from benchmarks.harness import DATA, print_header, print_row, run_python
from tellapart import formats
from tellapart.core.events import Progress
from tellapart.core.splitting import Split
from tellapart.core.team import join_team
from tellapart.embedding import extractor
from tellapart.embedding.engines import Engine
from tellapart.recipes import lenet
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.convnet.learner import ConvLearner
from tellapart.recipes.convnet.plan import HARD
from tellapart.recipes.loop import REPORT_STEPS, run_steps
from tellapart.training.ranks import assist

MANY, FEW, SIDE = 600_000, 20_000, 64
STEPS = 400
TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--master-addr=127.0.0.1",
    "--master-port=29571",
]
STEPPED = {
    f"convnet, {effort}": lambda examples, run, plan=plan: ConvLearner(examples, plan, run)
    for effort, plan in HARD.items()
} | {"lenet": lambda examples, run: lenet.LeNet(examples, lenet.Settings(), run)}


def write_large(path, count):
    """An MNIST digit in each of red, green and blue, at a random place; the red one is the label."""
    mnist = formats.read(DATA / "mnist" / "train-images-idx3-ubyte.gz")
    digits, random = mnist.originals[..., 0].repeat(2, axis=1).repeat(2, axis=2), np.random.default_rng(0)
    picks = random.integers(len(digits), size=(count, 3))
    with zipfile.ZipFile(path, "w") as archive:
        with archive.open("images.npy", "w", force_zip64=True) as file:
            header = {"descr": "|u1", "fortran_order": False, "shape": (count, SIDE, SIDE, 3)}
            np.lib.format.write_array_header_1_0(file, header)
            for part in np.array_split(picks, count // 1000):
                images = np.zeros((len(part), SIDE, SIDE, 3), np.uint8)
                for colour, (top, left) in enumerate(random.integers(SIDE - 55, size=(3, 2))):
                    images[:, top : top + 56, left : left + 56, colour] = digits[part[:, colour]]
                file.write(images.data)
        with archive.open("labels.npy", "w") as file:
            np.save(file, mnist.labels[picks[:, 0]])


def watched(*arguments):
    """Run Python with an empty cache. Gives its JSON, its seconds, and the peak of its private memory."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as out:
        began, peak = time.perf_counter(), 0
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=out, env=os.environ | {"TELLAPART_CACHE": cache})
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().split()
            peak = max(peak, int(status[status.index("RssAnon:") + 1]) if "RssAnon:" in status else 0)
            time.sleep(0.05)
        if process.returncode:
            raise RuntimeError(f"{command} failed")
        out.seek(0)
        return json.load(out), time.perf_counter() - began, f"{peak / 1e6:.2f} GB"


def train_timed(data, size):
    """One convnet, whatever the amount of data, with the rate of its steps."""
    marks = []

    def mark(event):
        if isinstance(event, Progress) and event.stage == "training":
            marks.append((time.perf_counter(), event.done))

    settings = {"steps": STEPS, "batch": 128, "size": int(size)}
    model = tellapart.train(data, recipe="convnet", effort="fast", settings=settings, listener=mark)
    seconds, steps = np.diff(marks, axis=0).sum(axis=0)
    print(json.dumps({"rate": 128 * steps / seconds, "accuracy": model.summary.validation.accuracy}))


def train_head(data):
    """All of `transfer` but the backbone, which would take hours: a random layer gives as many features."""
    layer = np.random.default_rng(0).normal(size=(3 * 16 * 16, 768)).astype(np.float32) / 255

    def features(pixels):
        return np.maximum(pixels[:, ::4, ::4].reshape(len(pixels), -1) @ layer, 0)

    extractor.open_engine = lambda body, device: Engine(features, 1024, 1)
    print(json.dumps({"accuracy": tellapart.train(data, recipe="transfer").summary.validation.accuracy}))


def large(folder, count):
    if not (path := folder / f"{count}.npz").exists():
        write_large(path, count)
    return path


def memory(folder):
    print_header("images", "trained at", "images a second", "share", "accuracy", "in all", "private memory")
    for size in (SIDE, 32):
        rates = []
        for count in (FEW, MANY):
            result, seconds, peak = watched(
                "-m", __spec__.name, "--call", "train_timed", large(folder, count), size
            )
            rates.append(result["rate"])
            figures = f"{rates[-1]:,.0f}", f"{rates[-1] / rates[0]:.0%}", f"{result['accuracy']:.1%}"
            print_row(f"{count:,}", f"{size} px", *figures, f"{seconds:.0f} s", peak)


def head(folder):
    _, seconds, peak = watched("-m", __spec__.name, "--call", "train_head", large(folder, MANY))
    print_header("transfer without its backbone", "in all", "private memory")
    print_row(f"{MANY:,} images", f"{seconds:.0f} s", peak)


def time_steps(name):
    """Milliseconds for a step of one of STEPPED, on one rank or under torchrun."""
    pixels = np.random.default_rng(0).integers(256, size=(2048, 32, 32, 3), dtype=np.uint8)
    rows = np.arange(len(pixels))
    examples, marks = Examples(pixels, rows % 100, 100, Split(rows, rows[:0], rows)), []
    with join_team() as team:
        if team and team.rank:
            assist(team, "cpu")
            return
        run = Run(listener=lambda event: marks.append(time.perf_counter()), team=team)
        learner = STEPPED[name](examples, run)
        run_steps(learner, 6 * REPORT_STEPS, run, None)
    size = sum(parameter.nbytes for parameter in learner.network.parameters())
    print(json.dumps({"ms": 1000 * np.median(np.diff(marks)) / REPORT_STEPS, "bytes": size}))


def ranks(folder):
    one = {"OMP_NUM_THREADS": "1"}
    print_header("100 classes", "one rank", "two ranks", "speed", "gradients a step", "link that breaks even")
    for name in STEPPED:
        alone, shared = (
            run_python(*launcher, "-m", __spec__.name, "--call", "time_steps", name, env=one).json
            for launcher in ([], TORCHRUN)
        )
        # Each of two ranks sends, in all, one copy of the gradients.
        saved = (alone["ms"] - shared["ms"]) / 1000
        link = f"{8 * alone['bytes'] / saved / 1e9:.2f} Gbit/s" if saved > 0 else "none"
        times = f"{alone['ms']:.1f} ms", f"{shared['ms']:.1f} ms", f"{alone['ms'] / shared['ms']:.2f}x"
        print_row(name, *times, f"{alone['bytes'] / 1e6:.2f} MB", link)

    print_header("data", "recipe", "ranks", "accuracy", "fit")
    for data, recipe in (("mnist", "convnet"), ("trashnet-300.zip", "transfer")):
        for count, launcher in enumerate(([], TORCHRUN), 1):
            command = "-m", "tellapart", "train", DATA / data, "--recipe", recipe, "--json"
            with tempfile.TemporaryDirectory() as cache:
                env = one | {"TELLAPART_CACHE": cache}
                result = run_python(*launcher, *command, "-o", folder / "model.onnx", env=env).json
            accuracy = result["test_accuracy"] or result["validation_accuracy"]
            print_row(Path(data).stem, recipe, count, f"{accuracy:.2%}", f"{result['fit_seconds']:.1f} s")


def main():
    parts = {"memory": memory, "head": head, "ranks": ranks}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--folder", type=Path, help="keeps the 7.6 GB of inputs between runs")
    parser.add_argument("--call", nargs="+", help=argparse.SUPPRESS)  # in a process of its own
    arguments = parser.parse_args()
    if arguments.call:
        globals()[arguments.call[0]](*arguments.call[1:])
        return
    with tempfile.TemporaryDirectory() as name:
        for part in arguments.parts:
            parts[part](arguments.folder or Path(name))


if __name__ == "__main__":
    main()
