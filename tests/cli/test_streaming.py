"""Predicting in pieces, and writing to a disk that fills."""

import csv
import errno
import sys
from pathlib import Path

import numpy as np
import pytest

import tellapart
from tellapart.cli.commands import predict as command
from tellapart.model import answering
from tests.shapes import shapes


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "ROWS_AT_ONCE", 4)
    monkeypatch.setattr(answering, "CHUNK_IMAGES", 3)
    images, labels = shapes(7)
    tellapart.convert(images, tmp_path / "shapes", labels=labels)
    return tmp_path / "shapes"


def test_pieces_join_up_alike_in_every_output(run_cli, shapes_model, folder):
    files = sorted(folder.glob("*/*"))
    for broken in files[:8]:  # whole pieces hold no answer
        broken.write_bytes(b"")
    model = tellapart.load(shapes_model)
    expected = [(str(file), model.predict(file)[0].label) for file in files[8:]]
    result = run_cli("predict", shapes_model, folder, "--json", "-o", "answers.csv").json
    assert [(row["source"], row["label"]) for row in result["predictions"]] == expected
    assert [entry["source"] for entry in result["skipped"]] == list(map(str, files[:8]))
    with Path("answers.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [(row["source"], row["label"]) for row in csv.DictReader(file)] == expected
    lines = run_cli("predict", shapes_model, folder).out.splitlines()
    assert [tuple(line.split("\t")[:2]) for line in lines] == expected


def test_nothing_readable_leaves_no_table_and_no_json(run_cli, shapes_model):
    Path("empty.png").touch()
    result = run_cli("predict", shapes_model, "empty.png", "--json", "-o", "answers.csv")
    assert (result.status, result.out) == (1, "")
    assert [path.name for path in Path().iterdir()] == ["empty.png"]


def test_a_full_disk_under_stdout_is_explained(run_cli, shapes_model, folder, monkeypatch):
    class Full:
        def write(self, text):
            raise OSError(errno.ENOSPC, "No space left on device")

        reconfigure = flush = close = isatty = lambda self, **_: None

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Full())
        result = run_cli("predict", shapes_model, folder)
    assert result.status == 1
    assert "No space left" in result.err


WRITTEN = ["a.zip", "a.tar.gz", "a.txt", "a.csv", "a.idx", "a.tfrecord", "a.npz", "a.parquet", "a/"]


@pytest.mark.parametrize(
    "words",
    [
        ["predict", "MODEL", "noise.npz", "-o", "a.csv"],
        ["evaluate", "MODEL", "noise.npz", "--report", "a.html"],
        *(["convert", "noise.npz", name] for name in WRITTEN),
    ],
    ids=lambda words: f"{words[0]} {words[-1]}",
)
def test_a_write_that_fails_midway_leaves_nothing(run_cli, shapes_model, words):
    resource = pytest.importorskip("resource", reason="a limit on file size stands in for a full disk")
    images = np.random.default_rng(0).integers(0, 256, (40, 48, 48), np.uint8)
    np.savez("noise.npz", images=images, labels=["bar", "dot"] * 20)
    words = [shapes_model if word == "MODEL" else word for word in words]
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        result = run_cli(*words)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert result.status == 1
    assert f"Cannot write {words[-1].rstrip('/')}" in result.err
    assert [path.name for path in Path().iterdir()] == ["noise.npz"]
