"""IDX, TFRecord, npz and Parquet."""

import gzip
import json
import struct
import zipfile
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellapart import DataError
from tellapart.formats.building import label_texts
from tellapart.formats.records import npz
from tellapart.formats.records.tfrecord_bytes import example_bytes, framed
from tellapart.formats.storage import stores as storage
from tests.formats.samples import digits, encoded, labels, noise, pixels_of, read, smooth, table

IMAGES, LABELS = digits(6)
NUMBERS = np.array(LABELS, int)


def idx(array, code=0x08, dtype="u1"):
    return struct.pack(f">xxBB{array.ndim}I", code, array.ndim, *array.shape) + array.astype(dtype).tobytes()


def tfrecord(examples):
    return b"".join(framed(example_bytes(features)) for features in examples)


RECORDS = tfrecord(
    {"image_raw": image.tobytes(), "label": [int(label)]} for image, label in zip(IMAGES, LABELS, strict=True)
)


def save(folder, name, data):
    (folder / name).write_bytes(data)
    return folder / name


def assert_digits(dataset):
    assert label_texts(dataset) == LABELS
    assert (pixels_of(dataset) == IMAGES).all()


@pytest.mark.parametrize("name", ["train-{}-idx{}-ubyte", "train-{}.idx{}-ubyte", "{}{:.0f}.gz"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx_is_read_by_content(tmp_path, name, pack):
    images = save(tmp_path, name.format("images", 3).replace("3.gz", ".gz"), pack(idx(IMAGES)))
    save(tmp_path, name.format("labels", 1).replace("1.gz", ".gz"), pack(idx(NUMBERS, 0x0C, ">i4")))
    assert_digits(read(images))
    assert_digits(read(tmp_path))
    assert read(tmp_path).skipped == ()


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"<html>404</html>", "web page"), (idx(NUMBERS[:5]), "not a pair"), (idx(NUMBERS)[:-1], "cut short")],
)
def test_bad_idx_labels_are_refused(tmp_path, data, cause):
    save(tmp_path, "a-images-idx3-ubyte", idx(IMAGES / 255, 0x0D, ">f4"))
    save(tmp_path, "a-labels-idx1-ubyte.gz", data)
    with pytest.raises(DataError, match=cause):
        read(tmp_path)


def test_a_bad_test_file_in_a_folder_is_not_passed_over(tmp_path):
    save(tmp_path, "train-images-idx3-ubyte", idx(IMAGES))
    save(tmp_path, "t10k-images-idx3-ubyte.gz", b"<html>404</html>")
    with pytest.raises(DataError, match=r"t10k.*web page"):
        read(tmp_path)


def test_emnist_is_set_upright_and_its_letters_count_from_1(tmp_path):
    images = noise(2, 28, 28)
    path = save(tmp_path, "emnist-letters-test-images-idx3-ubyte", idx(images.swapaxes(1, 2)))
    save(tmp_path, "emnist-letters-test-labels-idx1-ubyte", idx(np.array([1, 26])))
    assert labels(path) == ["A", "Z"]
    assert (pixels_of(read(path)) == images).all()
    assert (pixels_of(read(path, transpose=False)) == images.swapaxes(1, 2)).all()


def test_the_checksum_is_tensorflows():
    assert storage.masked_crc(b"123456789") == 0xC78AB0E5


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
def test_tfrecord_is_read_by_content(tmp_path, pack):
    assert_digits(read(save(tmp_path, "data", pack(RECORDS))))


@pytest.mark.parametrize(
    "image",
    [
        lambda image: {"image/encoded": encoded(image), "image/format": b"png"},
        lambda image: {"image": (image / 255).astype("<f4").tobytes()},
        lambda image: {"pixels": image.ravel().tolist()},
        lambda image: {"img": image.tobytes(), "height": [480], "width": [640]},
    ],
)
def test_tfrecord_shards_in_other_layouts(tmp_path, image):
    examples = [
        image(each) | {"image/class/label": [int(label)]} for each, label in zip(IMAGES, LABELS, strict=True)
    ]
    save(tmp_path, "d-00000-of-00002", tfrecord(examples[:4]))
    second = save(tmp_path, "d-00001-of-00002", tfrecord(examples[4:]))
    assert_digits(read(tmp_path))
    second.unlink()
    assert "d-00001-of-00002 is missing" in read(tmp_path).notes[-1]


@pytest.mark.parametrize(
    "names", ["猫\n狗\n鸟\n", "0 猫\n2 鸟\n1 狗\n", "猫,狗,鸟", "id,name\n0,猫\n1,狗\n2,鸟"]
)
def test_the_tensorflow_1_layout_with_names(tmp_path, names):
    images = smooth(2, 32, 32)
    examples = [
        {"img_raw": images[0].tobytes(), "label": [0, 0, 1]},
        {"img_raw": images[1].tobytes(), "label": [1, 0, 0]},
    ]
    path = save(tmp_path, "a.tfrecords", tfrecord(examples))
    assert (pixels_of(read(path)) == images).all()
    assert labels(path) == ["2", "0"]
    assert labels(path, classes=save(tmp_path, "names.txt", names.encode("gbk"))) == ["鸟", "猫"]
    with pytest.raises(DataError, match='none for the label "2"'):
        read(path, classes=["one"])


def test_a_raw_shape_that_does_not_fit_needs_the_option(tmp_path):
    path = save(tmp_path, "a", tfrecord([{"img_raw": bytes(5 * 7 * 3)}]))
    with pytest.raises(DataError, match="--shape"):
        read(path)
    assert read(path, shape="5x7x3").originals.shape == (1, 5, 7, 3)


def test_tfrecord_options_are_used_or_refused(tmp_path):
    path = save(tmp_path, "a", tfrecord([{"image": encoded(IMAGES[0]), "depth map": IMAGES[1].tobytes()}]))
    assert (pixels_of(read(path, images="depth map", transpose=True)) == IMAGES[1].T).all()
    for option in ({"images": "other"}, {"shape": "8x8"}, {"transpose": True}):
        with pytest.raises(DataError, match=f"--{next(iter(option))}"):
            read(path, **option)


@pytest.mark.parametrize("kind", ["npz", "tfrecord"])
def test_a_split_column_of_any_name(tmp_path, kind):
    path = table(tmp_path, kind, lbl=["a", "b", "a"], in_trial=["1", "1", "2"])
    dataset = read(path, split_column="in_trial", split_values="1=train,2=test")
    assert (label_texts(dataset), dataset.parts.tolist()) == (["a", "b", "a"], [0, 0, 2])


def test_a_tfrecord_label_that_is_no_class_is_refused(tmp_path):
    with pytest.raises(DataError, match="raw bytes"):
        read(save(tmp_path, "a", RECORDS + tfrecord([{"image_raw": bytes(64), "label": b"\1\0"}])))


def test_the_labels_of_boxes_are_not_those_of_the_image(tmp_path):
    features = {"image_raw": bytes(64), "image/object/class/label": [4, 5], "image/class/label": [7]}
    assert labels(save(tmp_path, "a", tfrecord([features]))) == ["7"]


def test_a_tfrecord_fault_gives_the_record_and_the_offset(tmp_path):
    size = len(RECORDS) // 6
    flipped = bytearray(RECORDS)
    flipped[2 * size + 40] ^= 1
    huge = struct.pack("<Q", 2**39)
    for data, cause in [
        (flipped, "wrong checksum"),
        (RECORDS[: 2 * size + 40], "cut short"),
        (RECORDS[: 2 * size] + huge + struct.pack("<I", storage.masked_crc(huge)), "limit"),
        (RECORDS[: 2 * size] + framed(b"\xff\xff"), "not a tf.train.Example"),
    ]:
        with pytest.raises(DataError, match=f"record 3, at offset {2 * size}, .*{cause}"):
            read(save(tmp_path, "a", data))


@st.composite
def damaged(draw, data):
    place = draw(st.integers(0, 20) | st.integers(0, len(data) - 1))
    added = draw(st.binary(max_size=4))
    return data[:place] + added + data[place + draw(st.sampled_from([0, len(added), 9, len(data)])) :]


@given(damaged(RECORDS) | damaged(gzip.compress(RECORDS, mtime=0)) | damaged(zlib.compress(RECORDS)))
def test_a_damaged_tfrecord_is_right_or_refused(tmp_path_factory, data):
    path = save(tmp_path_factory.getbasetemp(), "damaged.tfrecord", data)
    try:
        dataset = read(path)
    except DataError as error:
        assert path.name in str(error)
    else:  # a cut between two records cannot be seen
        assert label_texts(dataset) == LABELS[: len(dataset)]
        assert (dataset.originals[..., 0] == IMAGES[: len(dataset)]).all()


@given(damaged(example_bytes({"img_raw": bytes(16), "label": [0, 1], "height": [4], "width": [4]})))
def test_a_strange_example_is_read_or_refused(tmp_path_factory, payload):
    path = save(tmp_path_factory.getbasetemp(), "strange.tfrecord", framed(payload))
    try:
        assert len(read(path)) == 1
    except DataError as error:
        assert path.name in str(error)


@given(damaged(idx(IMAGES)) | damaged(gzip.compress(idx(IMAGES), mtime=0)))
def test_a_damaged_idx_is_right_or_refused(tmp_path_factory, data):
    path = save(tmp_path_factory.getbasetemp(), "damaged.idx", data)
    try:
        pixels = read(path).originals
    except DataError as error:
        assert path.name in str(error)
    else:  # IDX has no checksum
        assert np.count_nonzero(pixels[..., 0] != IMAGES) <= 4


@pytest.mark.parametrize(
    "arrays",
    [
        {"images": IMAGES, "labels": NUMBERS},
        {"arr_0": np.asfortranarray(IMAGES), "arr_1": NUMBERS[:, None]},
        {"X": IMAGES.reshape(6, -1) / 255, "y": np.eye(3)[NUMBERS], "ids": np.arange(6)},
        {
            "data": IMAGES[:, None].astype(int),
            "target": 2 - NUMBERS,
            "target_names": np.array(["2", "1", "0"]),
        },
    ],
)
@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("mapped", [False, True])
def test_npz(tmp_path, monkeypatch, arrays, write, mapped):
    for module in (npz, storage) if mapped else ():
        monkeypatch.setattr(module, "MAPPED_BYTES", 10)
    write(tmp_path / "a.npz", **arrays)
    assert_digits(read(tmp_path / "a.npz"))


def test_npz_parts_and_npy_pairs(tmp_path):
    np.savez(
        tmp_path / "a.npz", x_test=IMAGES[4:], x_train=IMAGES[:4], y_train=NUMBERS[:4], y_test=NUMBERS[4:]
    )
    assert_digits(read(tmp_path / "a.npz"))
    assert read(tmp_path / "a.npz").parts.tolist() == [0, 0, 0, 0, 2, 2]
    np.save(tmp_path / "X_train.npy", IMAGES)
    np.save(tmp_path / "y_train.npy", NUMBERS)
    assert_digits(read(tmp_path / "X_train.npy"))


def test_npz_with_objects_or_a_false_size_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", images=IMAGES, labels=np.array(LABELS, object))
    with pytest.raises(DataError, match="Python objects"):
        read(tmp_path / "a.npz")
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("images.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|u1", "fortran_order": False, "shape": (9**9, 99, 99)}
        )
    with pytest.raises(DataError, match="promises more"):
        read(tmp_path / "a.npz")


def test_parquet_from_hugging_face(tmp_path):
    features = {"img": {"_type": "Image"}, "label": {"names": ["cat", "dog"], "_type": "ClassLabel"}}
    images = [{"bytes": encoded(image), "path": None} for image in IMAGES[:3]]
    table = pa.table(
        {"img": images, "label": [1, -1, 0]},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    for name in ("test-00000-of-00001-ab12cd", "train-00000-of-00001-ef34"):
        pq.write_table(table, tmp_path / f"{name}.parquet")
    dataset = read(tmp_path)
    assert label_texts(dataset) == ["dog", "", "cat"] * 2
    assert dataset.parts.tolist() == [0, 0, 0, 2, 2, 2]
    assert (pixels_of(dataset)[3:] == IMAGES[:3]).all()


@pytest.mark.parametrize(
    "columns",
    [{"image": IMAGES.tolist()}, {f"p{place}": pixel for place, pixel in enumerate(IMAGES.reshape(6, -1).T)}],
)
def test_parquet_of_numbers(tmp_path, columns):
    pq.write_table(pa.table({"label": LABELS} | columns), tmp_path / "a.parquet")
    assert_digits(read(tmp_path / "a.parquet"))


def test_public_samples(shared_data, tmp_path):
    with zipfile.ZipFile(shared_data / "format-samples.zip") as archive:
        archive.extractall(tmp_path)
    assert pixels_of(read(tmp_path / "tfrecord/dog_train.tfrecords")).shape == (6, 128, 128, 3)
    assert np.bincount(read(tmp_path / "tfrecord/tfds-mnist").labels)[:3].tolist() == [980, 1135, 1032]
    assert len(read(tmp_path / "csv/kaggle/validationsample.csv")) == 27
    table, binary = (
        read(tmp_path / "csv/pjreddie/mnist_test_10.csv"),
        read(shared_data / "mnist/t10k-images-idx3-ubyte.gz"),
    )
    assert label_texts(table) == label_texts(binary)[:10]
    assert (table.originals == binary.originals[:10]).all()


def test_a_cut_gzipped_tfrecord_gives_the_record_and_the_offset(tmp_path):
    packed = gzip.compress(tfrecord([{"image_raw": noise(100, 100).tobytes()}] * 3), compresslevel=0)
    with pytest.raises(DataError, match=r"cut short.*record 3, at offset 200\d\d"):
        read(save(tmp_path, "a", packed[:-500]))


def test_class_names_that_end_in_their_number_stay_apart(tmp_path):
    names = save(tmp_path, "names.txt", b"digit 0\ndigit 1\ndigit 2\n")
    assert labels(save(tmp_path, "a", RECORDS), classes=names) == [f"digit {label}" for label in LABELS]


def test_an_npy_takes_its_own_labels(tmp_path):
    for name, array in {"x": IMAGES, "y": NUMBERS, "data": IMAGES, "labels": NUMBERS + 5}.items():
        np.save(tmp_path / f"{name}.npy", array)
    assert (labels(tmp_path / "x.npy"), labels(tmp_path / "data.npy")[0]) == (LABELS, "5")


@pytest.mark.parametrize(
    "arrays",
    [
        {"xtrain": IMAGES[:2], "ytrain": ["a", "a"], "xtest": IMAGES[2:3], "ytest": ["b"]},
        {"x": IMAGES[:3], "classes": ["a", "a", "b"], "split": ["train", "train", "test"]},
        {"x": IMAGES[:3], "y": [1, 1, 2], "classes": ["a", "b"], "split": ["train", "train", "test"]},
    ],
)
def test_npz_names_and_parts_in_other_forms(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    assert (labels(tmp_path / "a.npz"), read(tmp_path / "a.npz").parts.tolist()) == (list("aab"), [0, 0, 2])
