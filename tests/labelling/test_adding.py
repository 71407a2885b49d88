import os

import numpy as np
import pytest
from PIL import Image

from tellapart import DataError, formats
from tellapart.core.events import ignore
from tellapart.embedding.extractor import Extractor
from tellapart.formats.building import label_texts
from tellapart.workflows.inputs import open_data
from tests.unsorted import Unsorted, coloured, png

IMAGES = list(map(png, coloured(4, seed=3)[0]))


def laid_out(tmp_path, subfolders):
    photos = Unsorted(tmp_path, each=0)
    for number, subfolder in enumerate(subfolders):
        (photos.folder / subfolder).mkdir(parents=True, exist_ok=True)
        (photos.folder / subfolder / f"{number}.png").write_bytes(IMAGES[-1 - number])
    return photos


def add(labeller, label, number, name="new.png"):
    with labeller.adding(label) as batch:
        return batch.add(name, IMAGES[number]).relative_to(labeller.folder).as_posix()


@pytest.mark.parametrize(
    ("subfolders", "label", "place"),
    [
        ([], "cat", "cat/new.png"),
        ([], None, "new.png"),
        (["cat/2023", "dog"], "cat", "cat/new.png"),
        (["data/cat", "data/dog"], "owl", "data/owl/new.png"),
        (["train/cat", "train/dog", "test/cat"], "owl", "train/owl/new.png"),
        (["cat/train", "cat/test", "dog/train"], "cat", "cat/train/new.png"),
        (["inbox", "inbox"], None, "new.png"),
        (["inbox", "inbox"], "cat", "cat/new.png"),
        (["part_1", "part_2"], "cat", "new.png"),
        (["cat", "dog"], "../a/b", "new.png"),
        (["cat", "dog"], "unlabelled", "new.png"),
        (["cat", "dog"], "images", "new.png"),
    ],
)
def test_an_added_image_has_its_label_and_the_others_keep_theirs(tmp_path, subfolders, label, place):
    photos = laid_out(tmp_path, subfolders)
    labeller = photos.open()
    expected = labeller.labels | ({str(photos.folder / place): label} if label else {})
    assert add(labeller, label, 0) == place
    labeller.prepare()
    assert labeller.labels == expected
    if label:
        dataset = open_data(photos.folder, None, formats.ReadOptions(), ignore)
        learnt = zip(dataset.sources, label_texts(dataset), dataset.parts, strict=True)
        assert {source: text for source, text, part in learnt if text and not part} == expected


def test_no_file_is_replaced_and_no_name_leads_elsewhere(tmp_path):
    photos = laid_out(tmp_path, ["cat", "dog"])
    labeller, before = photos.open(), (photos.folder / "cat/0.png").read_bytes()
    names = ["0.png", "0.png", "../../up.png", "C:\\a\\b.png", ".hidden", "labels.csv", "nul.png"]
    places = [add(labeller, "cat", number, name) for number, name in enumerate(names)]
    assert places == [f"cat/{stem}.png" for stem in ("0-2", "0-3", "up", "b", "_.hidden_", "labels", "_nul_")]
    assert (photos.folder / "cat/0.png").read_bytes() == before
    with pytest.raises(DataError, match="already, as cat"):
        add(labeller, "dog", -1)
    with pytest.raises(DataError), labeller.adding("cat") as batch:
        batch.add("half.png", IMAGES[9][:200])
    labeller.prepare()
    assert len(labeller.labels) == len(list(photos.folder.glob("*/*"))) == 2 + len(names)


def test_added_images_follow_a_renamed_class_and_can_be_corrected(tmp_path):
    photos = laid_out(tmp_path, ["cat", "dog"])
    labeller = photos.open()
    labeller.rename("cat", "lion")
    places = [add(labeller, "lion", 0), add(labeller, "cat", 1), add(labeller, "owl", 2)]
    assert places == ["cat/new.png", "new.png", "owl/new.png"]
    labeller.prepare()
    labeller.answer({"owl/new.png": "dog"})
    labels = photos.open().labels
    assert [labels[str(photos.folder / place)] for place in places] == ["lion", "cat", "dog"]


def test_only_new_files_are_read_again_and_the_result_is_the_same(tmp_path, monkeypatch):
    photos, embed, counts = Unsorted(tmp_path, each=5), Extractor.embed, []
    labeller = photos.open()
    monkeypatch.setattr(
        Extractor, "embed", lambda self, pixels: counts.append(len(pixels)) or embed(self, pixels)
    )
    add(labeller, "red", 0)
    (photos.folder / "broken.png").touch()
    (photos.folder / "1.png").unlink()
    Image.open(photos.folder / "2.png").rotate(90).save(photos.folder / "2.png")
    os.utime(photos.folder / "2.png", (0, 0))
    labeller.prepare()
    assert counts == [3]
    fresh = photos.open()
    assert (labeller.session.images.files, labeller.skipped) == (fresh.session.images.files, fresh.skipped)
    np.testing.assert_allclose(labeller.session.likeness.points, fresh.session.likeness.points, atol=1e-4)


@pytest.mark.parametrize("label", ["cat", None])
def test_a_burst_stays_one_scene_when_it_is_labelled_anew(tmp_path, label):
    labeller = laid_out(tmp_path, []).open()
    with labeller.adding(label, together=True) as batch:
        burst = [batch.add("photo.png", content) for content in IMAGES[:3]]
    add(labeller, "dog", 3)
    labeller.prepare()
    labeller.answer(dict.fromkeys(burst, "lion"))
    groups = labeller.session.answers().groups
    assert len({groups[labeller.session.images.row_of(path)] for path in burst}) == 1
    assert len(set(groups)) == 2
