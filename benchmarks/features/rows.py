"""What is timed, and what each is set against."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from benchmarks.features.ways import call, command, first_question, importing, middle, served, uploading
from benchmarks.harness import WRITTEN

_YARDSTICKS = "from benchmarks.features.yardsticks import *"


class Yardstick(NamedTuple):
    name: str
    way: Callable
    times: float = 1  # for one that runs on a part of the input


class Row(NamedTuple):
    feature: str  # the name that selects it
    job: str
    interface: str
    way: Callable
    yardstick: Yardstick | None = None


def _floor(name, work):
    return Yardstick(name, call(work, _YARDSTICKS))


@cache
def decoding(data):
    return _floor("decoding", f"decode_all(i / '{data}')")


@cache
def eager(model, data):
    """With the batch and the count of loading processes that were quickest of those tried."""
    batch, workers = (8, 0) if model == "transfer" else ({"photos": 4, "snapshots": 50}.get(data, 256), 2)
    setup = f"{_YARDSTICKS}; run = eager(i / '{model}.onnx', {batch}, {workers})"
    return Yardstick("eager PyTorch", call(f"run(i / '{data}')", setup))


def predicting(model, data):
    return call(f"assert not model.predict(i / '{data}').skipped", loaded(model))


def loaded(model):
    return f"model = tellapart.load(i / '{model}.onnx')"


NUMPY = Yardstick("`import numpy`", importing("numpy"))
TORCH = Yardstick("`import torch`", importing("torch"))
COPY = _floor("copying", "copy(i / 'large.npz', o / 'copy')")
EAGER = eager("thousand", "thousand")
EAGER_MANY = EAGER._replace(times=10)
BACKBONE = Yardstick("the backbone", predicting("transfer", "snapshots"))

MANY = "100,000 PNGs, 1,000 classes"
SOME = "10,000 PNGs, 1,000 classes"
PHOTOS = "48 photos of 12 MP"
SNAPSHOTS = "300 photos"
PAGE = "a page of 12 MP"
LARGE = "1.2 GB of pixels"

BATCHES = [
    ("convnet, 10,000 grey PNGs", "digits", "digits"),
    ("convnet, 11,000 colour PNGs", "cifar", "cifar"),
    ("convnet, 12,000 small JPEGs", "numerals", "numerals"),
    (f"convnet, {SOME}", "thousand", "thousand"),
    (f"convnet, {SNAPSHOTS}", "snapshots", "snapshots"),
    (f"convnet, {PHOTOS}", "snapshots", "photos"),
]

# fmt: off
ROWS = [
    Row("start", "`--help`", "CLI", middle(command("--help")), NUMPY),
    Row("start", "`import tellapart`", "Python", importing("tellapart"), NUMPY),
    Row("start", "`serve`, to its page", "HTTP", served("serve", lambda *_: None, with_start=True), TORCH),

    Row("train", "`demo`", "CLI", command("demo -o {o}/m.onnx"), TORCH),
    Row("train", "20 photos", "CLI", command("train {i}/twenty -o {o}/m.onnx"), TORCH),
    Row("train", "20 photos", "Python", call("tellapart.train(i / 'twenty')"), TORCH),
    Row("train", PHOTOS, "CLI", command("train {i}/photos -o {o}/m.onnx"), decoding("photos")),
    Row("train", f"{SOME}, `fast`", "CLI", command("train {i}/thousand --effort fast -o {o}/m.onnx")),

    Row("one", "one image", "CLI", middle(command("predict {i}/cifar.onnx {i}/one.png")), TORCH),
    Row("one", "a first image", "Python", predicting("cifar", "one.png")),
    Row("one", "a first image", "HTTP", served("serve {i}/cifar.onnx", uploading("/predict", "one.png"))),
    Row("one", "a heat map", "CLI", command("predict {i}/cifar.onnx {i}/one.png --explain {o}/maps")),
    Row("one", "a heat map", "HTTP", served("serve {i}/cifar.onnx", uploading("/explain", "one.png"))),

    *(Row("batch", job, "Python", predicting(model, data), eager(model, data))
      for job, model, data in BATCHES),
    Row("batch", f"transfer, {SNAPSHOTS}", "Python", BACKBONE.way, eager("transfer", "snapshots")),

    Row("predict", MANY, "CLI", command("predict {i}/thousand.onnx {i}/stacked -o {o}/a.csv"), EAGER_MANY),
    Row("predict", SOME, "HTTP",
        served("serve {i}/thousand.onnx", uploading("/predict", "thousand/*/*", 500)), EAGER),
    Row("predict", PHOTOS, "CLI", command("predict {i}/snapshots.onnx {i}/photos"), decoding("photos")),
    Row("predict", PHOTOS, "HTTP", served("serve {i}/snapshots.onnx", uploading("/predict", "photos/*/*")),
        decoding("photos")),
    Row("predict", LARGE, "CLI", command("predict {i}/cifar.onnx {i}/large.npz --json"), COPY),

    Row("evaluate", "20 photos, with the report", "CLI",
        command("evaluate {i}/snapshots.onnx {i}/twenty --report {o}/a.html")),
    Row("evaluate", SOME, "Python", call("model.evaluate(i / 'thousand')", loaded("thousand")),
        EAGER),
    Row("evaluate", f"{MANY}, with the report", "CLI",
        command("evaluate {i}/thousand.onnx {i}/stacked --report {o}/a.html"), EAGER_MANY),

    Row("inspect", f"{SNAPSHOTS}, with suspects", "CLI", command("inspect {i}/snapshots"), BACKBONE),
    Row("inspect", PHOTOS, "Python", call("tellapart.inspect(i / 'photos', suspects=False)"),
        decoding("photos")),
    Row("inspect", MANY, "CLI", command("inspect {i}/stacked --no-suspects"), decoding("stacked")),

    Row("convert", f"{MANY}, to npz", "CLI", command("convert {i}/stacked {o}/a.npz"), decoding("stacked")),
    Row("convert", f"{PHOTOS}, to zip", "Python", call("tellapart.convert(i / 'photos', o / 'a.zip')"),
        decoding("photos")),
    Row("convert", f"{LARGE}, to TFRecord", "CLI", command("convert {i}/large.npz {o}/a.tfrecord"), COPY),

    Row("read", "two lines", "CLI", middle(command("read {i}/line.png"), 3), TORCH),
    Row("read", PAGE, "CLI", middle(command("read {i}/page.jpg"), 3), TORCH),
    Row("read", PAGE, "Python", call("tellapart.read(i / 'page.jpg')", "tellapart.read(i / 'line.png')"),
        decoding("page.jpg")),
    Row("read", PAGE, "HTTP", served("serve", uploading("/read", "page.jpg")), decoding("page.jpg")),

    Row("label", f"{SNAPSHOTS}, to the first question", "HTTP",
        served("label {i}/snapshots --ignore-labels --answers {o}/a.db", first_question, with_start=True),
        BACKBONE),
    Row("label", f"{PHOTOS}, to the first question", "Python",
        call("tellapart.Labeller(i / 'photos', answers=o / 'a.db', ignore_labels=True).ask(20)"),
        decoding("photos")),
]
# fmt: on

STREAMING = [
    *(
        Row(
            "stream",
            f"`predict{how.replace('{o}/', '')}`, 100,000 PNGs",
            "CLI",
            command("predict {i}/cifar.onnx {i}/stacked" + how),
        )
        for how in ("", " --json", " -o {o}/a.csv")
    ),
    *(
        Row("stream", f"`convert {data} {name}`", "CLI", command(f"convert {{i}}/{data} {{o}}/{name}"))
        for data in ("large.npz", "large/", "large.zip")
        for name in WRITTEN
    ),
]
