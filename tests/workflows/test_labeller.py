import csv
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tellapart
from tellapart import formats
from tellapart.embedding import BackboneUnavailableError
from tellapart.embedding.extractor import Extractor
from tellapart.formats.building import label_texts
from tellapart.recipes import table
from tellapart.training.few_labels import small
from tests.shapes import shapes, write_folders
from tests.unsorted import COLOURS, Unsorted, coloured, only_transfer, png, shorten_convnets


@pytest.fixture
def unsorted(tmp_path, monkeypatch):
    shorten_convnets(monkeypatch, 10)
    return Unsorted(tmp_path)


def exported(labeller, path):
    labeller.export(path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_few_answers_make_a_model_and_leave_the_images_alone(unsorted, capsys):
    before = {path: path.read_bytes() for path in unsorted.folder.iterdir()}
    labeller = unsorted.open()
    assert labeller.ask(8) == labeller.ask(8)
    labeller.answer(unsorted.truth(labeller.ask(8)))
    assert not set(labeller.ask(500)) & labeller.labels.keys()
    model = labeller.model()
    assert model.evaluate(*coloured(10, seed=1)).score.accuracy >= 0.9
    assert {path: path.read_bytes() for path in unsorted.folder.glob("[!.]*")} == before
    assert capsys.readouterr() == ("", "")
    assert unsorted.folder.parent.name.encode() not in model.file.content


def test_only_answers_drawn_at_random_give_a_score(unsorted, monkeypatch):
    only_transfer(monkeypatch)
    labeller = unsorted.open()
    labeller.answer(unsorted.truth(labeller.ask(12)))
    model = labeller.model()
    assert labeller.estimate() is model.summary.validation is model.card.thresholds.accept is None

    labeller.answer(unsorted.truth(labeller.draw(15)))
    labeller.answer({path: f"unforeseen {path[-7:]}" for path in labeller.draw(5)})
    estimate = labeller.estimate()
    assert estimate.checks == 20
    assert estimate.low < estimate.accuracy <= 0.75 < estimate.high
    assert labeller.model().summary.validation.images == 15  # a class of one image cannot be scored


def test_spot_checks_alone_give_a_true_estimate(unsorted, tmp_path):
    labeller = unsorted.open()
    labeller.answer(unsorted.truth(labeller.draw(30)))
    assert [row["label"] or row["guess"] for row in exported(labeller, tmp_path / "a.csv")] == unsorted.names
    assert labeller.estimate().accuracy >= 0.95


def test_a_small_model_is_scored_on_the_spot_checks(unsorted, monkeypatch):
    monkeypatch.setitem(table.RECIPES, "toy", table.Row("tests.toy_recipe", small=True))
    for name, row in list(table.RECIPES.items()):
        monkeypatch.setitem(table.RECIPES, name, replace(row, small=name == "toy"))
    labeller = unsorted.open()
    labeller.answer(unsorted.truth(labeller.ask(20)))
    assert labeller.model(small=True).summary.validation is None
    checks = unsorted.truth(labeller.draw(8))
    wrong = next(iter(checks))
    labeller.answer(checks | {wrong: "blue" if checks[wrong] == "red" else "red"})
    outcome = labeller.learn(small=True)
    summary, (mistake,) = outcome.model.summary, outcome.mistakes
    assert (summary.recipe, summary.skipped, summary.validation.accuracy) == ("toy", (), 7 / 8)
    assert (mistake.key, mistake.answer) == (labeller.session.images.files[wrong], checks[wrong])


def test_a_small_model_keeps_the_labellers_backbone_and_finds_repeated_photos(tmp_path, monkeypatch):
    photos, asked = Unsorted(tmp_path, each=0), []
    for number, name in enumerate(["cat", "dog"] * 4):
        (photos.folder / name).mkdir(exist_ok=True)
        for view, image in enumerate(coloured(1, seed=number)[0][:2]):
            (photos.folder / name / f"object{number}_view{view}.png").write_bytes(png(image))

    def note_and_stop(candidates, selection, run, budget):
        asked.extend([{choice.name: choice.settings for choice in candidates}, selection.dataset.groups])
        raise InterruptedError

    pytest.importorskip("timm")
    monkeypatch.setattr(small, "train_best", note_and_stop)
    with pytest.raises(InterruptedError):
        photos.open().model(small=True)
    settings, groups = asked
    assert settings["mobile"].backbone == str(photos.settings["backbone"])
    assert len(set(groups)) <= 8


def test_a_score_says_how_many_of_its_labels_were_changed_or_skipped(tmp_path, monkeypatch):
    only_transfer(monkeypatch)
    photos = Unsorted(tmp_path, each=0)
    write_folders(photos.folder, *coloured(4, seed=1))
    labeller = photos.open()
    labeller.answer({"green/1.png": "green"})
    labeller.rename("green", "lime")
    assert not labeller.learn().caution
    labeller.answer({"red/0.png": "blue"})
    labeller.session.leave_out([labeller.session.images.row_of("red/4.png")])
    assert "2 labels" in "".join(labeller.model().summary.notes)


def test_a_photo_in_two_class_folders_has_no_label_until_it_is_given_one(unsorted):
    copies = [unsorted.folder / name / "copy.png" for name in ("red", "blue")]
    write_folders(unsorted.folder, *coloured(1, seed=1))
    for copy in copies:
        shutil.copy(unsorted.folder / "0.png", copy)
    notes = []
    labeller = unsorted.open(listener=notes.append)
    assert len(labeller.labels) == 4
    assert "copies in several classes, such as 0.png in blue, red" in str(notes)
    labeller.answer({"0.png": "red"})
    assert [labeller.labels[str(copy)] for copy in copies] == ["red", "red"]


def test_an_export_and_a_model_keep_the_parts_and_groups(unsorted, tmp_path):
    parts = ["train", "train", "train", "val", "test"]
    lines = [f"{row}.png,{name},{parts[row // 24]},p{row // 12}" for row, name in enumerate(unsorted.names)]
    (unsorted.folder / "list.csv").write_text("\n".join(["file,label,split,patient", *lines]))
    labeller = unsorted.open()
    labeller.rename("red", "rot")
    labeller.export(tmp_path / "labels.csv")
    before, after = formats.read(unsorted.folder), formats.read(tmp_path / "labels.csv")
    assert (after.parts.tolist(), after.groups.tolist()) == (before.parts.tolist(), before.groups.tolist())
    assert label_texts(after) == [name.replace("red", "rot") for name in unsorted.names]
    assert len(set(labeller.session.images.labelled(labeller.session.answers())[0].groups)) == 8


def test_answers_outlive_a_restart_a_cleared_cache_and_new_names(unsorted, cache):
    labeller = unsorted.open()
    (path,) = labeller.ask()
    labeller.answer({path: '=猫, or "cat"'})
    Path(path).rename(unsorted.folder / "no#1 50%.png")
    (given,) = (row["file"] for row in exported(labeller, cache / "a.csv") if row["label"])
    assert given.endswith("no#1 50%.png")
    shutil.rmtree(cache)
    unsorted.folder = unsorted.folder.rename(unsorted.folder.with_name("moved"))
    assert unsorted.open().labels == {str(unsorted.folder / "no#1 50%.png"): '=猫, or "cat"'}


def test_answers_follow_images_that_take_each_others_names(unsorted, tmp_path):
    labeller = unsorted.open()
    labeller.answer(unsorted.truth(labeller.ask(8)))
    for number in reversed(range(len(unsorted.images))):
        (unsorted.folder / f"{number}.png").rename(unsorted.folder / f"{number + 1}.png")
    (unsorted.folder / f"{len(unsorted.images)}.png").rename(unsorted.folder / "0.png")
    labeller.answer(unsorted.truth([unsorted.folder / "1.png"]))
    rows = exported(labeller, tmp_path / "labels.csv")
    given = {tmp_path / row["file"]: row["label"] for row in rows if row["label"]}
    assert len(given) >= 8
    assert given == unsorted.truth(given)


def test_questions_keep_up_with_renamed_and_deleted_files(unsorted):
    labeller = unsorted.open()
    Path(*labeller.ask()).rename(renamed := unsorted.folder / "a+b.png")
    assert labeller.ask() == [str(renamed)]
    renamed.unlink()
    assert Path(*labeller.ask()).exists()
    assert len(labeller.ask(500)) == len(labeller.draw(500)) == len(unsorted.images) - 1


def test_an_answer_counts_again_when_its_image_comes_back(unsorted, tmp_path):
    labeller, path = unsorted.open(), unsorted.folder / "0.png"
    labeller.answer({path: "red"})
    away = path.rename(tmp_path / "away.png")
    assert labeller.labels == {}
    away.rename(path)
    assert labeller.labels == {str(path): "red"}


def test_a_list_cannot_bring_in_images_from_outside_the_folder(unsorted, tmp_path):
    unsorted.folder = tmp_path / "lists"
    unsorted.folder.mkdir()
    (unsorted.folder / "labels.csv").write_text("file,label\n../unsorted/0.png,a\n../unsorted/1.png,b\n")
    with pytest.raises(tellapart.DataError, match=r"0\.png, outside it"):
        unsorted.open()


def test_two_labellers_see_each_others_steps(unsorted):
    one, other = unsorted.open(), unsorted.open()
    one.answer({"0.png": "red", "1.png": "gren"})
    other.answer({"5.png": "green"})
    other.skip("2.png")
    one.rename("gren", "green")
    assert list(other.labels.values()) == ["red", "green", "green"]
    assert str(unsorted.folder / "2.png") not in one.ask(500)
    other.undo()
    other.undo()
    assert list(one.labels.values()) == ["red", "gren", "green"]
    assert str(unsorted.folder / "2.png") in one.ask(500)


@pytest.mark.parametrize("where", [".", "unsorted"])
def test_train_reads_the_given_labels_of_an_export_and_no_guess(unsorted, tmp_path, where):
    labeller = unsorted.open()
    labeller.answer(given := unsorted.truth(labeller.ask(8)))
    rows = exported(labeller, path := tmp_path / where / "labels.csv")
    assert all(bool(row["label"]) != bool(row["guess"]) for row in rows)
    assert [row["label"] or row["guess"] for row in rows] == unsorted.names
    dataset = formats.read(path)
    assert {
        source: label for source, label in zip(dataset.sources, label_texts(dataset), strict=True) if label
    } == given
    labeller.undo()
    assert unsorted.open().labels == {}
    with pytest.raises(tellapart.UsageError):
        labeller.export(unsorted.folder / "0.png")


def test_a_partly_labelled_folder_is_the_start_but_its_test_part_is_not(unsorted):
    write_folders(unsorted.folder / "train", *coloured(2, seed=1))
    write_folders(unsorted.folder / "test", *coloured(2, seed=2))
    (unsorted.folder / "broken.png").write_bytes(b"")
    shutil.copy(unsorted.folder / "0.png", unsorted.folder / "copy.png")
    labeller = unsorted.open()
    assert sorted(labeller.labels.values()) == sorted([*COLOURS] * 2)
    assert len(labeller.ask(500)) == len(unsorted.images)
    assert [Path(entry.source).name for entry in labeller.skipped] == ["broken.png"]
    assert unsorted.open(ignore_labels=True).labels == {}


def test_mistakes_are_named(unsorted):
    labeller = unsorted.open()
    for labels, message in (({"absent.png": "red"}, "absent.png"), ({"0.png": "red", "1.png": " "}, "label")):
        with pytest.raises(tellapart.UsageError, match=message):
            labeller.answer(labels)
    assert labeller.labels == {}
    labeller.answer({"0.png": 7})
    with pytest.raises(tellapart.DataError, match="two classes"):
        labeller.model()
    with pytest.raises(tellapart.DataError, match="not a folder"):
        tellapart.Labeller(unsorted.folder / "0.png")


@pytest.mark.parametrize("count", [1, 2, 3])
def test_tiny_folders(unsorted, count):
    for number in range(count, len(unsorted.images)):
        (unsorted.folder / f"{number}.png").unlink()
    labeller = unsorted.open()
    labeller.answer(unsorted.truth(labeller.ask(2)))
    assert len(labeller.ask(5)) == max(0, count - 2)
    assert count == 1 or len(labeller.model().classes) == 2


@pytest.mark.parametrize("backbone", ["unavailable", "useless"])
def test_a_convnet_takes_over_from_a_backbone_that_fails(unsorted, tmp_path, monkeypatch, backbone):
    def unavailable(*_):
        raise BackboneUnavailableError("No network.")

    def noise(self, pixels):
        return np.random.default_rng(0).normal(size=(len(pixels), self.width)).astype(np.float32)

    shorten_convnets(monkeypatch, 60)
    monkeypatch.setattr(
        Extractor,
        *{"unavailable": ("__init__", unavailable), "useless": ("embed", noise)}[backbone],
    )
    unsorted.folder, events = write_folders(tmp_path / "shapes", *shapes(60)), []
    labeller = unsorted.open(ignore_labels=True, listener=events.append)
    labeller.answer({path: Path(path).parent.name for path in labeller.ask(60)})
    model = labeller.model()
    assert model.card.recipe == "convnet"
    assert model.evaluate(*shapes(30, seed=1)).score.accuracy > 0.85
    assert any("No network" in getattr(event, "text", "") for event in events) == (backbone == "unavailable")


def test_it_needs_neither_torch_nor_any_recipe_but_transfer(unsorted):
    program = f"""
import sys
sys.modules["torch"] = sys.modules["numba"] = None  # as if they were not installed
import tellapart
from tests.unsorted import colour_of, coloured
labeller = tellapart.Labeller({str(unsorted.folder)!r}, settings={unsorted.settings!r})
labeller.answer({{path: colour_of(path) for path in labeller.ask(8)}})
model = labeller.model()
assert model.card.recipe == "transfer"
assert model.evaluate(*coloured(10, seed=1)).score.accuracy >= 0.9
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


def test_with_no_backbone_and_no_other_recipe_answers_are_still_taken(unsorted, tmp_path, monkeypatch):
    def unavailable(*_):
        raise BackboneUnavailableError("No network.")

    monkeypatch.setattr(Extractor, "__init__", unavailable)
    monkeypatch.setitem(table.RECIPES, "convnet", table.Row("absent", needs=("absent",)))
    labeller = unsorted.open()
    labeller.answer(unsorted.truth(labeller.ask(8)))
    rows = exported(labeller, tmp_path / "labels.csv")
    assert [row["label"] or row["guess"] for row in rows] == unsorted.names
    with pytest.raises(BackboneUnavailableError, match=r"No network.*`train` extra"):
        labeller.model()


def test_no_output_replaces_the_folders_files_or_the_answers(unsorted, tmp_path, monkeypatch):
    only_transfer(monkeypatch)
    labeller = unsorted.open(answers=tmp_path / "answers.onnx")
    labeller.answer(unsorted.truth(labeller.ask(8)))
    model = labeller.model()
    (unsorted.folder / "theirs.onnx").write_bytes(b"another program's model")
    for path in (unsorted.folder / "theirs.onnx", unsorted.folder / "0.png", tmp_path / "answers.onnx"):
        before = path.read_bytes()
        for write in (model.save, labeller.export):
            with pytest.raises(tellapart.UsageError):
                write(path)
        assert path.read_bytes() == before
    for _ in range(2):  # its own earlier outputs may go
        model.save(unsorted.folder / "model.onnx")
        labeller.export(unsorted.folder / "labels.csv")


def test_labels_that_look_like_numbers_come_back_from_an_export_as_typed(unsorted, tmp_path):
    labeller = unsorted.open()
    labeller.answer(dict(zip(labeller.ask(2), ("1.0", "2.0"), strict=True)))
    labeller.export(tmp_path / "labels.csv")
    assert formats.read(tmp_path / "labels.csv").classes == ("1.0", "2.0")
