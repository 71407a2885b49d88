import json

import pytest

from tellapart import DataError
from tests.formats.samples import counts, digits, labels, pets, pixels_of, put, read, written

FILES, LABELS = pets("{n}.jpg"), pets("{pet}")
PAIRS = list(zip(FILES, LABELS, strict=True))


def task(image, *answers, **more):
    """As Label Studio exports it."""
    result = [{"from_name": "pet", "value": {"choices": list(answers)}}]
    cancelled = {"was_cancelled": True, "result": [{"from_name": "pet", "value": {"choices": ["owl"]}}]}
    return {"data": {"image": image}, "annotations": [cancelled, {"result": result}], **more}


SHAPES = {
    "records": [{"file": file, "label": label, "size": {"width": 4}} for file, label in PAIRS],
    "by file": dict(PAIRS),
    "by class": {"cat": FILES[::2], "dog": FILES[1::2]},
    "pairs": {"version": 1, "samples": PAIRS},
    "columns": {"file": FILES, "label": LABELS},
    "uploads": [task(f"/data/upload/1/0a1b2c3d-{file}", label) for file, label in PAIRS],
    "local files": [task(f"/data/local-files/?d=my%20images/{file}", label) for file, label in PAIRS],
    "short export": [{"image": file, "choice": label, "id": 1, "annotator": 1} for file, label in PAIRS],
    "COCO": {
        "images": [{"id": n, "file_name": file} for n, file in enumerate(FILES)],
        "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
        "annotations": [{"image_id": n, "category_id": n % 2} for n in range(12)],
    },
}


@pytest.fixture
def folder(tmp_path):
    put(tmp_path / "my images", *FILES)
    return tmp_path


@pytest.mark.parametrize("shape", SHAPES)
def test_json(folder, shape):
    path = written(folder / "export.json", json.dumps(SHAPES[shape], indent=1))
    assert counts(read(path)) == counts(read(folder)) == {"cat": 6, "dog": 6}


def test_a_metadata_file_in_each_part(tmp_path):
    for part in ("train", "test"):
        put(tmp_path / part, *FILES)
        lines = (json.dumps({"file_name": file, "label": label}) for file, label in PAIRS)
        written(tmp_path / part / "metadata.jsonl", *lines)
    assert counts(read(tmp_path)) == {"cat": 6, "dog": 6, "cat test": 6, "dog test": 6}


def test_cvat(folder):
    images = [f'<image name="{file}"><tag label="{label}"/></image>' for file, label in PAIRS[1:]]
    untagged = f'<image name="{FILES[0]}"/>'
    written(
        folder / "annotations.xml",
        '<?xml version="1.0"?>',
        "<annotations>",
        untagged,
        *images,
        "</annotations>",
    )
    assert labels(folder) == labels(folder / "annotations.xml") == ["", *LABELS[1:]]


def test_pixels_in_json_lines(tmp_path):
    images, names = digits()
    rows = (
        {"label": name, "pixels": image.ravel().tolist()} for name, image in zip(names, images, strict=True)
    )
    path = written(tmp_path / "a.jsonl", *map(json.dumps, rows))
    assert labels(path) == names
    assert (pixels_of(read(path)) == images).all()


def test_two_choices_are_two_labels(folder):
    assert labels(written(folder / "a.json", json.dumps([task("0.jpg", "cat", "dog")]))) == ["cat, dog"]


@pytest.mark.parametrize(
    "text", ["[]", "[1, 2]", "[{}]", '{"a": null}', '[{"a": 1},', "[" * 5000, "<annotations>"]
)
def test_what_is_no_table_is_refused(tmp_path, text):
    with pytest.raises(DataError, match=r"a\.json"):
        read(written(tmp_path / "a.json", text))
