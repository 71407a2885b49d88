import gzip
import os
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest

from tellapart import DataError
from tellapart.formats import is_image_file
from tellapart.formats.building import label_texts
from tellapart.formats.storage import stores as storage
from tests.formats.samples import contents, encoded, labels, noise, put, read, zipped

PNG = encoded(noise(4, 4))


def link(path, target):
    try:
        path.symlink_to(target)
    except OSError:
        pytest.skip("this system does not allow links")


def test_clutter_is_ignored_and_other_files_are_named(tmp_path):
    put(tmp_path, "a/1.png", "b/1.JPEG", "b/no_suffix", ".ipynb_checkpoints/1.png", "__MACOSX/a/1.png")
    put(tmp_path, "a/._1.png", "a/Thumbs.db", "b/desktop.ini", "a/.ipynb_checkpoints/1.png")
    (tmp_path / "a/notes.txt").write_text("hello")
    dataset = read(tmp_path)
    assert label_texts(dataset) == ["a", "b", "b"]
    assert [entry.source for entry in dataset.skipped] == [str(tmp_path / "a/notes.txt")]


@pytest.mark.parametrize(
    "expected",
    [
        {"1": "1", "2": "2", "10": "10"},
        {"bus": "bus", "car": "car", "train": "train"},
        {"bus": "bus", "test": "test", "train": "train"},
        {"bus": "bus", "car": "car", "train/diesel": "train", "train/steam": "train"},
        {"new": "", "train/a": "a", "train/b": "b"},
        {"bus": "bus", "test/bus": "bus 2", "test/train": "train 2", "train": "train"},
        {"Train/a": "a", "test/b": "b 2", "valid/a": "a 1"},
        {"all/test_set/a": "a 2", "all/training_set/a": "a", "all/training_set/b": "b"},
        {"fruit_test/a": "a 2", "fruit_train/a": "a", "fruit_train/b": "b"},
        {"seg_pred/seg_pred": "", "seg_test/seg_test/a": "a 2", "seg_train/seg_train/a": "a"},
        {"test/images": " 2", "train/a/images": "a", "train/b/images": "b"},
        {"a/test": "a 2", "a/train": "a", "b/train": "b"},
        {"test": " 2", "train": ""},
        {"test/train": "train 2", "train/car": "car", "train/train": "train"},
        {"a": "a", ".": "", "unlabelled": ""},
        {"wrap/wrap/a": "a", "wrap/wrap/b/deeper": "b"},
        {"数据/狗": "狗", "数据/猫": "猫"},
        {"test/a": "a", "test/b": "b"},
    ],
    ids=lambda expected: "+".join(expected),
)
def test_folders_give_labels_and_parts(tmp_path, expected):
    """Each folder's label, followed by 1 for validation or 2 for test."""
    dataset = read(put(tmp_path, *(f"{folder}/图 1.png" for folder in expected)))
    found = [
        f"{label} {part}" if part else label
        for label, part in zip(label_texts(dataset), dataset.parts, strict=True)
    ]
    assert dict(zip(dataset.sources, found, strict=True)) == {
        str(tmp_path / folder / "图 1.png"): place for folder, place in expected.items()
    }


def test_links_take_their_own_folders_class(tmp_path):
    put(tmp_path, "store/x.png", "data/a/1.png")
    link(tmp_path / "data/a/2.png", tmp_path / "store/x.png")
    link(tmp_path / "data/b", tmp_path / "store")
    link(tmp_path / "data/a/loop", tmp_path)
    link(tmp_path / "data/a/self", "self")
    link(tmp_path / "data/a/3.png", tmp_path / "gone")
    dataset = read(tmp_path / "data")
    assert label_texts(dataset) == ["a", "a", "a", "b"]
    assert [os.path.split(entry.source)[1] for entry in dataset.skipped] == ["loop", "self"]
    with pytest.raises(DataError, match="link is broken"):
        dataset.originals[2]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_under_any_name_is_the_same_as_its_folder(tmp_path, kind):
    folder = put(tmp_path / "数据", "train/猫/1.png", "train/b/1.png", "test/b/1.png")
    archive = tmp_path / "download"
    shutil.move(shutil.make_archive(tmp_path / "x", kind, tmp_path, "数据"), archive)
    assert contents(read(archive)) == contents(read(folder))


def unmarked_zip(path, classes, encoding, extra=lambda stored, name: b""):
    """A zip whose names are in this encoding, and are not marked as UTF-8."""
    stand_ins = {}
    with zipfile.ZipFile(path, "w") as archive:
        for mark, label in zip("@$", classes, strict=True):
            name = f"top\\{label}\\1.png"
            stored = name.encode(encoding, "replace")
            member = zipfile.ZipInfo(mark * len(stored))
            member.extra = extra(stored, name)
            archive.writestr(member, PNG)
            stand_ins[member.filename.encode()] = stored
    for stand_in, stored in stand_ins.items():
        path.write_bytes(path.read_bytes().replace(stand_in, stored))
    return path


@pytest.mark.parametrize(
    ("encoding", "classes"),
    [
        ("gbk", ("狗", "猫")),
        ("utf-8", ("狗", "猫")),
        ("cp437", ("Brot", "Käse")),
        ("cp437", ("café", "niño")),
        ("cp1252", ("Größe", "Käse")),
    ],
)
def test_unmarked_zip_names(tmp_path, encoding, classes):
    dataset = read(unmarked_zip(tmp_path / "a.zip", classes, encoding))
    assert dataset.classes == classes
    assert ("--encoding" in "".join(dataset.notes)) == (encoding != "utf-8")


@pytest.mark.parametrize(
    ("encoding", "classes"),
    [
        ("cp949", ("개", "고양이")),
        ("cp932", ("犬", "猫")),
        ("cp866", ("кошка", "собака")),
        ("cp850", ("limão", "maçã")),
    ],
)
def test_doubtful_names_need_their_encoding(tmp_path, encoding, classes):
    path = unmarked_zip(tmp_path / "a.zip", classes, encoding)
    with pytest.raises(DataError, match=f"--encoding.*{encoding}"):
        read(path)
    assert read(path, encoding=encoding).classes == classes


@pytest.mark.parametrize(("renamed", "expected"), [(b"", ("개", "고양이")), (b"x", ("?", "???"))])
def test_the_unicode_path_field_is_used_unless_it_is_stale(tmp_path, renamed, expected):
    def field(stored, name):
        content = struct.pack("<BI", 1, zlib.crc32(stored + renamed)) + name.encode()
        return struct.pack("<HH", 0x7075, len(content)) + content

    assert read(unmarked_zip(tmp_path / "a.zip", ("개", "고양이"), "ascii", field)).classes == expected


def test_deflate64_is_called_by_its_name(tmp_path):
    data = bytearray(zipped(tmp_path / "a.zip", {"a/1.png": PNG}).read_bytes())
    data[8] = data[data.index(b"PK\1\2") + 10] = 9
    (tmp_path / "a.zip").write_bytes(data)
    with pytest.raises(DataError, match=r"Deflate64.*Unpack it"):
        read(tmp_path / "a.zip")


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_a_cut_archive_is_refused(tmp_path, kind):
    folder = put(tmp_path / "data", *(f"a/{number}.png" for number in range(30)))
    archive = tmp_path / "cut"
    shutil.move(shutil.make_archive(tmp_path / "x", kind, folder), archive)
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 2])
    with pytest.raises(DataError, match="cut short"):
        read(archive)


def test_a_class_named_like_a_workbooks_folder(tmp_path):
    assert labels(zipped(tmp_path / "sizes.zip", {"xl/1.png": PNG, "s/1.png": PNG})) == ["s", "xl"]


def test_expansion_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "FREE_EXPANSION_BYTES", 2**16)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"0," * 2**22))
    for path in (
        tmp_path / "a.gz",
        zipped(tmp_path / "a.zip", {"a/1.png": bytes(2**22)}, zipfile.ZIP_DEFLATED),
    ):
        with pytest.raises(DataError, match="limit"):
            read(path)


def test_a_folder_of_data_files_is_joined_by_name(tmp_path):
    row = ",0" * 15 + ",9\n"
    (tmp_path / "x_train.csv").write_text(f"b{row}c{row}")
    (tmp_path / "x_train.csv.gz").write_bytes(gzip.compress(f"b{row}c{row}".encode()))
    (tmp_path / "x_test.csv").write_text(f"a{row}c{row}")
    (tmp_path / "sample_submission.csv").write_text("ImageId,Label\n1,0\n")
    assert labels(tmp_path) == ["b", "c", "a", "c"]
    assert read(tmp_path).parts.tolist() == [0, 0, 2, 2]
    (tmp_path / "other.csv").write_text(f"a{row}")
    with pytest.raises(DataError, match="may not belong together"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "no file or folder"),
        (b"", "is empty"),
        (b"<!DOCTYPE html>", "web page"),
        (b"\1\2\3", "known format"),
    ],
)
def test_what_is_no_data_is_refused_with_the_cause(tmp_path, data, cause):
    if data is not None:
        (tmp_path / "a.gz").write_bytes(data)
    with pytest.raises(DataError, match=cause):
        read(tmp_path / "a.gz")
    with pytest.raises(DataError, match="no images" if data is None else cause):
        read(tmp_path)


def test_image_files_are_known_by_content_or_else_by_suffix(tmp_path):
    put(tmp_path, "plain")
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "list.txt").write_text("BMW_1.jpg bmw\n")
    names = ["plain", "empty.jpg", "list.txt", "missing.png", "."]
    assert [is_image_file(tmp_path / name) for name in names] == [True, True, False, False, False]


def test_reading_one_image_imports_little(tmp_path):
    script = "import sys, tellapart.cli.reading; assert 'numpy' not in sys.modules\n"
    script += "import tellapart.formats, tellapart.imaging.batches; tellapart.formats.read(sys.argv[1])\n"
    script += "assert not {'pyarrow', 'google.protobuf', 'chardet', 'tarfile', 'cv2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script, put(tmp_path, "a.png") / "a.png"], check=True)


def test_a_member_past_the_depth_limit_is_skipped(tmp_path):
    dataset = read(zipped(tmp_path / "a.zip", {"a/1.png": PNG, "b/" * 30_000 + "1.png": PNG}))
    assert (len(dataset), "64 folders deep" in dataset.skipped[0].reason) == (1, True)
