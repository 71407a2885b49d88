import io
import json
import tarfile

import pytest

from tellapart import DataError
from tellapart.formats.building import label_texts
from tests.formats.samples import encoded, labels, noise, pixels_of, read

IMAGES = noise(4, 6, 6)
NAMES = ["train", "bus", "train", "car"]


def shard(path, fields, name="s{}"):
    """`fields` gives the files of a sample beside its PNG, from its number."""
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for row, image in enumerate(IMAGES):
            for field, value in ({"png": encoded(image)} | fields(row)).items():
                text = json.dumps(value) if isinstance(value, dict) else str(value)
                data = value if isinstance(value, bytes) else text.encode()
                member = tarfile.TarInfo(f"{name.format(row)}.{field}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return path


@pytest.mark.parametrize("name", ["s{}", "./batch/{}", "photo.{}"])
@pytest.mark.parametrize(
    "fields",
    [
        lambda row: {"cls": NAMES[row] + "\n"},
        lambda row: {"cls": NAMES[row], "txt": f"a photo, {row}", "json": {"width": 6, "type": "png"}},
        lambda row: {"json": {"label": NAMES[row], "caption": "x", "boxes": [1]}},
        lambda row: {"output.cls": NAMES[row], "mask.png": encoded(IMAGES[0])},
    ],
)
def test_a_shard(tmp_path, fields, name):
    dataset = read(shard(tmp_path / "0.tar.gz", fields, name))
    assert label_texts(dataset) == NAMES
    assert (pixels_of(dataset) == IMAGES).all()


def test_a_folder_of_shards_with_groups(tmp_path):
    for name in ("pets-train-000", "pets-train-001", "pets-test-000"):
        shard(tmp_path / f"{name}.tar", lambda row: {"cls": row - 1, "json": {"patient_id": row // 2}})
    dataset = read(tmp_path)
    assert (label_texts(dataset), dataset.parts.tolist()) == (["", "0", "1", "2"] * 3, [0] * 8 + [2] * 4)
    assert (dataset.groups.tolist(), dataset.skipped) == ([0, 0, 1, 1] * 3, ())


def test_a_caption_is_a_label_only_if_asked(tmp_path):
    path = shard(tmp_path / "0.tar", lambda row: {"txt": NAMES[row]})
    assert read(path).classes == ()
    assert "--label-column" in read(path).notes[0]
    assert labels(path, label_column="txt") == NAMES


def test_two_images_in_a_sample_need_the_option(tmp_path):
    path = shard(tmp_path / "0.tar", lambda row: {"cls": row, "bmp": encoded(IMAGES[0], "BMP")})
    with pytest.raises(DataError, match="--images png"):
        read(path)
    assert (pixels_of(read(path, images="png")) == IMAGES).all()


def test_class_folders_with_captions_stay_class_folders(tmp_path):
    assert labels(shard(tmp_path / "0.tar", lambda row: {"txt": "words"}, "c{0}/{0}")) == [
        "c0",
        "c1",
        "c2",
        "c3",
    ]
