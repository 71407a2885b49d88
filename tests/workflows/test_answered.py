"""Other commands read a folder together with its answers."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import tellapart
from tellapart import formats
from tellapart.core.events import ignore
from tellapart.formats.building import label_texts
from tellapart.imaging.preparation import Preparation
from tellapart.labelling.collection import key_of
from tellapart.labelling.store import NAME
from tellapart.training.data import read_and_split, select
from tellapart.workflows.inputs import open_data
from tests.shapes import write_folders
from tests.unsorted import COLOURS, Unsorted, coloured


@pytest.fixture
def photos(tmp_path):
    """Class folders, in which blue/0.png is red."""
    photos = Unsorted(tmp_path, each=0)
    images, names = coloured(3, seed=1)
    write_folders(photos.folder, images, ["blue", *names[1:]])
    return photos


def read(folder, **options):
    """Each file's label by its name, and the notes."""
    notes = []
    dataset = open_data(folder, None, formats.ReadOptions(**options), lambda event: notes.append(event))
    names = [source.replace("\\", "/").rpartition("/")[2] for source in dataset.sources]
    return dict(zip(names, label_texts(dataset), strict=True)), str(notes)


def move(photos, old, new):
    (photos.folder / new).parent.mkdir(exist_ok=True)
    (photos.folder / old).rename(photos.folder / new)


def both_say(photos, name):
    """An image's label, on which a new labeller and the other commands must agree."""
    label = read(photos.folder)[0][name]
    assert {path.rpartition("/")[2]: given for path, given in photos.open().labels.items()}.get(
        name, ""
    ) == label
    return label


def test_every_command_uses_a_correction_and_says_so(photos, run_cli, tmp_path):
    labeller = photos.open()
    labeller.answer({"blue/0.png": "red"})
    labeller.rename("yellow", "gold")
    expected = {"blue": 3, "gold": 3, "green": 3, "red": 3}
    settings = [f"--set={name}={value}" for name, value in photos.settings.items()]
    runs = [
        run_cli("train", "unsorted", "--recipe", "transfer", *settings, "--json"),
        run_cli("inspect", "unsorted", "--no-suspects", "--json"),
        run_cli("evaluate", "unsorted.onnx", "unsorted", "--json"),
        run_cli("convert", "unsorted", "out/"),
    ]
    for ran in runs:
        assert f"{NAME}: 4 images relabelled" in ran.err
    assert runs[0].json["classes"] == list(expected)
    assert runs[1].json["classes"] == expected
    assert runs[2].json["accuracy"] == 1
    assert {path.name: len(list(path.iterdir())) for path in (tmp_path / "out").iterdir()} == expected


def test_a_later_move_beats_an_answer_and_a_later_answer_beats_a_move(photos):
    labeller = photos.open()
    labeller.answer({"blue/0.png": "red"})
    move(photos, "blue/0.png", "blue/renamed.png")
    assert both_say(photos, "renamed.png") == "red"
    move(photos, "blue/renamed.png", "green/0.png")
    assert "1 image moved since" in read(photos.folder)[1]
    assert both_say(photos, "0.png") == "green"
    move(photos, "green/0.png", "blue/0.png")
    assert both_say(photos, "0.png") == "blue"
    move(photos, "blue/0.png", "yellow/0.png")
    labeller.answer({"yellow/0.png": "red"})  # by a labeller that was open all along
    assert both_say(photos, "0.png") == "red"
    labeller.undo()
    assert both_say(photos, "0.png") == "yellow"


def test_a_labeller_that_missed_a_move_takes_back_no_answer(photos):
    stale = photos.open()
    stale.answer({"blue/0.png": "green"})
    move(photos, "blue/0.png", "yellow/0.png")
    photos.open().answer({"yellow/0.png": "red"})
    stale.skip("green/1.png")
    assert both_say(photos, "0.png") == "red"


def test_renaming_a_subfolder_or_copying_the_folder_is_no_move(photos, tmp_path):
    photos.open().answer({"blue/0.png": "red", "blue/2.png": "blue"})
    (photos.folder / "blue").rename(photos.folder / "navy")
    photos.folder = shutil.copytree(photos.folder, tmp_path / "copy")
    assert (both_say(photos, "0.png"), both_say(photos, "2.png")) == ("red", "navy")


def test_answers_at_format_1_are_used_and_then_follow_moves(photos):
    key = key_of((photos.folder / "blue/0.png").read_bytes())
    with closing(sqlite3.connect(photos.folder / NAME, isolation_level=None)) as database:
        database.execute("CREATE TABLE steps (id INTEGER PRIMARY KEY, time TEXT, step TEXT)")
        database.execute("INSERT INTO steps VALUES (1, '', ?)", [f'{{"labels": {{"{key}": "red"}}}}'])
        database.execute("PRAGMA user_version = 1")
    assert both_say(photos, "0.png") == "red"
    move(photos, "blue/0.png", "green/0.png")
    assert both_say(photos, "0.png") == "green"


@pytest.mark.parametrize("subfolders", [["2023", "2024"], ["inbox"], ["part_1", "part_2"]])
def test_subfolders_that_were_ignored_for_labelling_stay_so(tmp_path, subfolders):
    photos = Unsorted(tmp_path, each=0)
    write_folders(photos.folder, coloured(1, seed=1)[0], (subfolders * 4)[:4])
    labeller = photos.open(ignore_labels=subfolders[0] == "2023")
    labeller.answer(photos.truth(photos.folder.glob("*/[012].png")))
    assert read(photos.folder)[0] == {"0.png": "red", "1.png": "green", "2.png": "blue", "3.png": ""}
    assert len(photos.open().labels) == 3


def test_a_rename_reaches_the_test_part_and_an_option_can_name_other_labels(tmp_path):
    photos = Unsorted(tmp_path, each=0)
    write_folders(photos.folder / "train", *coloured(1, seed=1))
    write_folders(photos.folder / "test", *coloured(1, seed=2))
    photos.open().rename("red", "rot")
    assert read(photos.folder / "test")[0]["0.png"] == "rot"
    labels, notes = read(photos.folder, by_folder=True)
    assert set(labels.values()) == set(COLOURS)
    assert "are not used" in notes
    assert "are not used" in read(photos.folder, multi_label=True)[1]


def test_a_folder_that_was_only_looked_at_is_read_as_ever(photos):
    before = read(photos.folder)
    tellapart.Labeller(photos.folder, settings=photos.settings, ignore_labels=True)
    assert read(photos.folder) == before


def test_look_alikes_that_got_one_answer_stay_on_one_side_of_the_split(tmp_path):
    photos = Unsorted(tmp_path, each=12)
    session = photos.open().session
    rows = {int(Path(path).stem): session.images.rows[key] for path, key in session.images.files.items()}
    for first in range(16):  # every 16th image has the same colour
        session.answer_together([rows[number] for number in range(first, 48, 16)], photos.names[first], [])
    dataset = open_data(photos.folder, None, formats.ReadOptions(), ignore)
    data = read_and_split(select(dataset), Preparation(16, 16, 3), 0, ignore)
    batches = np.array([int(Path(dataset.sources[row]).stem) % 16 for row in data.rows])
    assert len(data.split.validation)
    assert not set(batches[data.split.train]) & set(batches[data.split.validation])


def test_a_class_from_one_answer_is_named_as_unscored(tmp_path):
    photos = Unsorted(tmp_path, each=2)
    session = photos.open().session
    session.answer_together([0, 1, 2], "red", [])
    for row in (3, 4):
        session.answer_together([row], "blue", [])
    assert "in one answer: red." in read(photos.folder)[1]
