"""The duplicates and the suspect labels that `inspect` finds."""

from pathlib import Path

import numpy as np
import pytest

from tellapart.core.events import Note, ignore
from tellapart.embedding import BackboneUnavailableError
from tellapart.embedding.weights import find_weights
from tellapart.workflows.inspect import inspect
from tests.copies import altered, pictures
from tests.shapes import NAMES, shapes, write_folders
from tests.tiny_backbone import write_backbone


@pytest.fixture
def planted(tmp_path):
    """Two classes in two parts, with a copy in one class, a leak, a conflict and a broken file."""
    images = pictures(30, 64)
    files = {
        f"{'train' if n < 24 else 'test'}/{'ab'[n % 2]}/{n}.png": image for n, image in enumerate(images)
    }
    files["train/a/same.bmp"] = images[0]
    files["test/a/leak.jpg"] = altered(images[2], 0.5)
    files["train/b/conflict.jpg"] = images[4]
    for name, image in files.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(tmp_path / "data" / name)
    (tmp_path / "data/test/a/0.png").write_bytes((tmp_path / "data/train/a/0.png").read_bytes()[:200])
    return tmp_path / "data"


def no_backbone(*arguments):
    raise BackboneUnavailableError("There is no backbone.")


def names(groups):
    return [sorted(Path(source).name for source in group) for group in groups]


def mislabelled(each, count, seed=0):
    images, truth = shapes(each, seed=seed)
    labels, rows = truth.copy(), np.random.default_rng(0).permutation(len(truth))[:count]
    labels[rows] = [NAMES[NAMES.index(name) - 1] for name in truth[rows]]
    return images, labels, {f"{row}.png": truth[row] for row in rows}


def test_copies_leaks_and_conflicts_are_told_apart(run_cli, planted):
    found = run_cli("inspect", planted, "--no-suspects", "--json").json
    assert sorted(names(found["duplicates"])) == [
        ["0.png", "same.bmp"],
        ["2.png", "leak.jpg"],
        ["4.png", "conflict.jpg"],
    ]
    assert names(group["sources"] for group in found["copies"] if group["exact"]) == [["0.png", "same.bmp"]]
    assert names(group["sources"] for group in found["leaks"]) == [["2.png", "leak.jpg"]]
    assert [group["labels"] for group in found["conflicts"]] == [["a", "b"]]
    assert (found["suspects"], found["label_check"], len(found["skipped"])) == ([], None, 1)

    text = run_cli("inspect", planted, "--no-suspects").out
    assert text.index("same.bmp") < text.index("Leaks: 1") < text.index("leak.jpg (test, a)")
    assert text.index("Conflicts: 1") < text.index("conflict.jpg (train, b)")


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ((shapes(10)[0], None), "there are none"),
        (shapes(3), "takes 20 distinct"),
        (shapes(30, names=["bar"]), "two classes"),
        ((np.repeat(shapes(2)[0], 10, axis=0), np.repeat(shapes(2)[1], 10)), "takes 20 distinct"),
    ],
)
def test_suspects_are_left_out_with_the_reason(data, reason):
    found = inspect(*data)
    assert found.suspects == [] and reason in found.notes[-1]


def test_without_a_backbone_the_convnet_finds_wrong_labels_in_every_part(tmp_path, cache, monkeypatch):
    monkeypatch.setattr("tellapart.recipes.convnet.recipe.MOST_TRIAL_STEPS", 80)
    monkeypatch.setattr("tellapart.embedding.extractor.find_weights", no_backbone)
    *train, wrong = mislabelled(40, 6)
    *test, wrong_in_test = mislabelled(5, 3, seed=1)
    write_folders(tmp_path / "train", *train)
    write_folders(tmp_path / "test", *test)
    events = []
    found = inspect(tmp_path, listener=events.append)

    worst = {"train": set(), "test": set()}
    for one in found.suspects[:9]:
        worst[Path(one.source).parts[-3]].add((Path(one.source).name, one.suggested))
    assert len(worst["train"] & wrong.items()) >= 5
    assert len(worst["test"]) >= 2 and worst["test"] <= wrong_in_test.items()
    assert (found.label_check.recipe, found.label_check.images) == ("convnet", 135)
    steps = [event.text if isinstance(event, Note) else event.stage for event in events]
    assert "takes about" in steps[steps.index("checking labels") - 1]
    assert not (cache / "checkpoints").exists()


def test_pretrained_features_are_used_where_a_convnet_cannot_learn(tmp_path, monkeypatch, run_cli):
    """The images are noise. The stand-in backbone alone can read the class that one pixel holds."""
    random = np.random.default_rng(0)
    images, truth = random.integers(0, 256, (60, 32, 32, 1), np.uint8), np.arange(60) % 3
    images[:, 0, 0, 0] = truth
    labels = np.array(NAMES)[truth]
    labels[7] = NAMES[0]
    backbone = find_weights(write_backbone(tmp_path / "backbone"), ignore)
    monkeypatch.setattr("tellapart.embedding.extractor.find_weights", lambda *arguments: backbone)
    monkeypatch.setattr("tellapart.recipes.transfer.cost._measure", lambda *arguments: 1.3)
    monkeypatch.setattr(
        "tellapart.embedding.extractor.Extractor.embed",
        lambda self, pixels: np.float32(np.arange(self.width) % 3 == pixels[:, 0, 0]),
    )
    ran = run_cli("inspect", write_folders(tmp_path / "data", images, labels))
    assert "pretrained features takes about 2 minutes" in ran.err
    assert "Suspect labels: 1," in ran.out and "7.png: labelled bar, looks like dot" in ran.out
