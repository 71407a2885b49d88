import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tellapart import DataError, OutputError, UsageError
from tellapart.formats import from_memory
from tellapart.formats.records.tfrecord_bytes import parse_example
from tellapart.formats.registry import FORMATS
from tellapart.formats.writing.output import format_for
from tellapart.workflows.convert import convert
from tests.formats.samples import contents, digits, encoded, labels, noise, put, read

FILES = ["out", "out.zip", "out.tar.gz", "out.txt", "out.parquet"]
ONE_SHAPE = ["out.csv", "out.csv.gz", "out.idx", "a-images-idx3-ubyte.gz", "out.tfrecord", "out.npz"]
AWKWARD = [
    "../up",
    "/etc",
    "a/b",
    ".",
    "CON",
    "a",
    "A",
    " a",
    "train",
    "test",
    "unlabelled",
    "007",
    "7",
    "7.0",
    "-1",
]
AWKWARD += ["=1+1", "'=x", 'a,"b"', "a;b", "猫", "x\ny", "a.png", ".git", "NA", "label", "", "x" * 300]


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_every_writer_is_tried():
    assert {format_for(name) for name in FILES + ONE_SHAPE} == {each for each in FORMATS if each.written_as}


@st.composite
def datasets(draw):
    names = draw(st.lists(st.sampled_from(AWKWARD) | st.text("01ab é,", max_size=3), min_size=1, max_size=6))
    shape = (draw(st.integers(1, 6)), draw(st.integers(1, 6)), draw(st.sampled_from([1, 3])))
    images = noise(len(names), *shape, seed=draw(st.integers(0, 9))) >> draw(st.sampled_from([0, 7]))
    parts = np.array(draw(st.lists(st.integers(0, 2), min_size=len(names), max_size=len(names))), np.uint8)
    return replace(from_memory(images, names), parts=parts * (len(set(parts)) > 1))


@pytest.mark.parametrize("name", FILES + ONE_SHAPE)
@settings(max_examples=25)
@given(datasets())
def test_pixels_labels_and_parts_survive_a_round_trip(name, dataset):
    with tempfile.TemporaryDirectory() as top:
        output = Path(top, "inner", name)
        result = convert(dataset, output)
        assert contents(read(output)) == contents(dataset)
        assert {str(path) for path in Path(top).glob("*/*")} == set(result.files)
        assert [path.name for path in Path(top).iterdir()] == ["inner"]


@pytest.mark.parametrize("name", FILES + ONE_SHAPE)
def test_files_of_one_name_are_all_kept_and_a_broken_one_is_named(tmp_path, name):
    data = put(tmp_path / "data", "1/1.png", "1/sub/1.png", "2/1.png", "10/a+b #50%.png")
    expected = contents(read(data))
    (data / "2/half.png").write_bytes(encoded(noise(4, 4))[:50])
    result = convert(data, tmp_path / name)
    assert [entry.source for entry in result.skipped] == [str(data / "2/half.png")]
    assert contents(read(tmp_path / name)) == expected


@pytest.mark.parametrize("name", ONE_SHAPE)
def test_mixed_sizes_need_a_size(tmp_path, name):
    images = [noise(4, 4), noise(6, 5, 3)]
    with pytest.raises(DataError, match=r"4x4.*5x6.*--size"):
        convert(images, tmp_path / name, labels=["a", "b"])
    assert listing(tmp_path) == {}
    convert(images, tmp_path / name, labels=["a", "b"], size=7)
    assert read(tmp_path / name).originals.shape == (2, 7, 7, 3)


def test_the_tensorflow_1_layout(tmp_path):
    convert([noise(4, 4)] * 3, tmp_path / "a.tfrecord", labels=["b", "a", "c"], tf1=True)
    data = (tmp_path / "a.tfrecord").read_bytes()
    first = parse_example(data[12 : len(data) // 3 - 4])
    assert (len(first["img_raw"][0]), list(first["label"])) == (32 * 32 * 3, [0, 1, 0])
    assert labels(tmp_path / "a.tfrecord") == ["b", "a", "c"]


def test_emnist_is_not_transposed_twice(tmp_path):
    dataset = from_memory(noise(2, 28, 28), [1, 2])
    convert(dataset, tmp_path / "emnist-letters.csv")
    assert contents(read(tmp_path / "emnist-letters.csv")) == contents(dataset)


@pytest.mark.parametrize("name", ["out", "out.txt", "out.idx"])
def test_nothing_is_replaced_unasked_and_nothing_stale_stays(tmp_path, name):
    images, numbers = digits(3)
    convert(images, tmp_path / name, labels=["a/", "b\n", "c"])
    before = listing(tmp_path)
    with pytest.raises(OutputError, match="--overwrite"):
        convert(images, tmp_path / name, labels=numbers)
    with pytest.raises(DataError, match="None of the images"):
        convert([b""], tmp_path / name, overwrite=True)
    assert listing(tmp_path) == before
    convert(images, tmp_path / name, labels=numbers, overwrite=True)
    assert labels(tmp_path / name) == numbers


@pytest.mark.parametrize("name", FILES + ONE_SHAPE)
def test_an_interrupted_run_leaves_nothing(tmp_path, name):
    def interrupt(event):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        convert(digits(3), tmp_path / name, listener=interrupt)
    assert listing(tmp_path) == {}


def test_inputs_and_other_folders_are_never_replaced(tmp_path):
    data = put(tmp_path / "data", "images/1.png", "images/2.png")
    (data / "old.csv").write_text("1.png,a\n")
    (data / "list.txt").write_text("1.png a\n2.png b\n")
    before = listing(tmp_path)
    for source, output in [
        (data, data),
        (data, tmp_path),
        (data, data / "new"),
        (data / "list.txt", data / "images"),
        (data, data / "list.txt"),
        (data, data / "old.csv"),
    ]:
        with pytest.raises(UsageError):
            convert(source, output, overwrite=True)
    with pytest.raises(OutputError, match="more than a dataset"):
        convert(digits(3), data, overwrite=True)
    assert listing(tmp_path) == before


def test_the_command(run_cli, tmp_path):
    put(tmp_path / "data", "train/a/1.png", "train/b/1.png", "test/b/1.png")
    assert run_cli("convert", "data", "t.npz", "--size", 6, "--part", "test", "--json").json["images"] == 1
    assert "t.idx.classes.json" in run_cli("convert", "t.npz", "t.idx").out
    assert run_cli("inspect", "t.idx", "--no-suspects", "--json").json["classes"] == {"b": 1}
    assert [run_cli("convert", "data", name).status for name in ("t.npz", "t.pdf")] == [1, 2]


def test_idx_files_side_by_side_keep_their_own_labels(tmp_path):
    names = ["a.idx", "a.idx.gz", "data.idx", "x.idx", "images.idx"]
    for number, name in enumerate(names):
        convert(noise(1, 4, 4), tmp_path / name, labels=[number])
    assert [labels(tmp_path / name) for name in names] == [[digit] for digit in "01234"]
    with pytest.raises(UsageError, match=r"a-labels\.idx is part of"):
        convert(tmp_path / "a.idx", tmp_path / "a-labels.idx", overwrite=True)


def test_class_names_are_found_from_a_part_or_a_wrapping_zip(tmp_path):
    data = read(put(tmp_path / "data", "train/a/1.png", "test/a/1.png"))
    convert(replace(data, classes=("a/b",)), tmp_path / "out")
    archive = shutil.make_archive(tmp_path / "other", "zip", tmp_path, "out")
    assert read(archive).classes == read(tmp_path / "out/test").classes == ("a/b",)


@pytest.mark.skipif(os.name == "nt", reason="needs links, and a colon in a name")
def test_outputs_under_a_colon_or_behind_a_link(tmp_path):
    data = put(tmp_path / "12:30", "images/1.png")
    (data / "list.txt").write_text("1.png a\n")
    with pytest.raises(UsageError, match="being read"):
        convert(data / "list.txt", data / "images", overwrite=True)
    (tmp_path / "disk").mkdir()
    (tmp_path / "link").symlink_to("disk")
    convert(data, tmp_path / "link")
    assert labels(tmp_path / "disk") == ["a"]


def test_hidden_files_and_the_current_folder_are_not_replaced(tmp_path, monkeypatch):
    with pytest.raises(OutputError, match="more than a dataset"):
        convert(digits(3), put(tmp_path / "out", "a/1.png", "a/.secret"), overwrite=True)
    with pytest.raises(OutputError, match="Cannot write"):
        convert(digits(3), tmp_path / ("a" * 300 + ".npz"))
    monkeypatch.chdir(put(tmp_path / "here", "a/1.png"))
    with pytest.raises(OutputError, match="current folder"):
        convert(digits(3), ".", overwrite=True)
