import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tellapart import DataError, OutputError
from tellapart.labelling import store
from tellapart.labelling.answers import add_up
from tellapart.labelling.filing import Filing
from tellapart.labelling.store import AnswerLog, Step

WRITER = """
import itertools, pathlib, sys
from tellapart.labelling.store import Step, AnswerLog
store = AnswerLog(pathlib.Path(sys.argv[1]))
for number in itertools.count():
    store.add(Step({f"{sys.argv[2]}{number}": "cat"}))
    print(f"{sys.argv[2]}{number}", flush=True)
"""


@pytest.mark.parametrize("format", [1, 2])
def test_a_store_at_format_1_opens_whole_and_its_next_step_upgrades_it(tmp_path, format):
    path = Path(shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path))
    if format == 2:
        AnswerLog(path).add(Step(folder_classes=[]))
    answers = add_up(AnswerLog(path).since(0), {key: row for row, key in enumerate("abcdef")}, Filing())
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (format,)
    assert answers.classes == ("dog", "猫")
    assert answers.labels.tolist() == [1, 1, 0, -1, -1, -1]
    assert answers.drawn.tolist() == [False, False, True, False, False, False]
    assert answers.open.tolist() == [False, False, False, True, False, True]
    assert answers.groups[0] == answers.groups[1] != answers.groups[2]
    assert [column.tolist() for column in answers.ruled_out] == [[3], [1]]


def ruled_out(*steps):
    answers = add_up(dict(enumerate(steps, 1)), {key: row for row, key in enumerate("abcde")}, Filing())
    return [answers.classes[label] for label in answers.ruled_out[1]]


def test_naming_one_image_alone_rules_out_none_beside_it():
    assert ruled_out(Step({"a": "cat"}, together=True, odd={"b": "cat", "c": "cat"})) == []


def test_what_is_ruled_out_follows_a_rename_but_not_a_merge():
    cats = Step({"a": "cat", "b": "cat"}, together=True, odd={"e": "cat"})
    lions = Step({"c": "lion", "d": "lion"}, together=True)
    assert ruled_out(cats, lions, Step(renamed={"cat": "puss"})) == ["puss"]
    assert ruled_out(cats, lions, Step(renamed={"cat": "lion"})) == []
    assert ruled_out(cats, lions, Step(renamed={"lion": "cat"})) == []
    assert ruled_out(cats, replace(lions, odd={"e": "lion"}), Step(renamed={"lion": "cat"})) == ["cat"]


def test_what_was_saved_survives_two_writers_that_are_killed(tmp_path):
    path, saved = tmp_path / "answers #1 50%.db", set()
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, path, name], stdout=subprocess.PIPE, text=True)
        for name in "ab"
    ]
    for writer in writers:
        with writer:
            saved |= {writer.stdout.readline().strip() for _ in range(10)}
            writer.kill()
            saved |= set(writer.stdout.read().split())
    assert len(saved) >= 20
    assert saved <= {key for step in AnswerLog(path).since(0).values() for key in step.labels}


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    AnswerLog(path := tmp_path / "answers.db").add(Step({"a": "cat"}))
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 3")
    before = path.read_bytes()
    with pytest.raises(DataError, match=r"format 3.*Upgrade"):
        AnswerLog(path)
    assert path.read_bytes() == before


def test_another_kind_of_file_is_refused_and_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("notes\n" * 50)
    with pytest.raises(DataError, match=r"notes\.txt"):
        AnswerLog(path)
    assert path.read_text() == "notes\n" * 50


def test_an_answer_that_cannot_be_kept_is_an_error(tmp_path):
    answers = AnswerLog(tmp_path / "answers.db")
    answers.path.unlink()
    with pytest.raises(OutputError, match="--answers"):
        answers.add(Step({"a": "cat"}))


def test_a_read_only_folder_keeps_its_answers_among_the_users_data(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "user_data_path", lambda name: tmp_path / "data")
    assert store.usual_place(tmp_path) == tmp_path / store.NAME
    with monkeypatch.context() as patch:
        patch.setattr(store, "is_writable", lambda path: False)
        aside = AnswerLog(store.usual_place(tmp_path)).path
    assert aside.is_relative_to(tmp_path / "data")
    assert store.usual_place(tmp_path) == aside
