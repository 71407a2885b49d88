"""HDF5, MATLAB and CIFAR files, and what they share with npz."""

import gzip
import shutil
import sys

import h5py
import numpy as np
import pytest
import scipy.io

from tellapart import DataError
from tellapart.core.errors import MissingExtraError
from tellapart.core.scratch import mapping_of
from tellapart.formats.building import label_texts
from tellapart.formats.storage import stores
from tests.formats.samples import labels, noise, pixels_of, read, smooth

COLOUR, GREY = smooth(6, 10, 12), noise(6, 8, 8)
NUMBERS = np.arange(6) % 3
PETS = ["cat", "dog", "猫"]


def npz(path, arrays):
    with path.open("wb") as file:
        np.savez(file, **arrays)
    return path


def hdf5(path, arrays, **settings):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            is_text = np.asarray(values).dtype.kind == "U"
            file.create_dataset(name, data=list(map(str, values)) if is_text else values, **settings)
    return path


def packed_hdf5(path, arrays):
    return hdf5(path, arrays, compression="gzip")


def matlab_5(path, arrays):
    variables = {}
    for name, values in arrays.items():
        *structs, field = name.split("/")
        place = variables
        for struct in structs:
            place = place.setdefault(struct, {})
        place[field] = np.array(values, object) if isinstance(values, list) else values
    scipy.io.savemat(path, variables, appendmat=False, do_compression=True)
    return path


def matlab_73(path, arrays):
    """As MATLAB writes it: axes reversed, and a list of text as a cell of references."""
    with h5py.File(path, "w", userblock_size=512) as file:

        def add(name, values, kind):
            file[name] = np.atleast_2d(values).T
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        for name, values in arrays.items():
            if isinstance(values, list):
                codes = [np.array(list(map(ord, text)), np.uint16) for text in values]
                cells = [add(f"#refs#/{name}{row}", each, "char") for row, each in enumerate(codes)]
                add(name, np.array(cells, h5py.ref_dtype), "cell")
            else:
                add(name, values, values.dtype.name)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return path


every_kind = pytest.mark.parametrize("write", [npz, hdf5, packed_hdf5, matlab_5, matlab_73])


@every_kind
@pytest.mark.parametrize(
    ("images", "arrays"),
    [
        (COLOUR, {"train_set_x": COLOUR, "train_set_y": NUMBERS, "list_classes": np.arange(3)}),
        (COLOUR, {"X": np.moveaxis(COLOUR, 0, -1), "y": NUMBERS[:, None]}),
        (COLOUR, {"images": COLOUR.transpose(0, 3, 1, 2) / 255, "ans": NUMBERS.astype(float)}),
        (COLOUR, {"x": COLOUR, "y": NUMBERS.reshape(6, 1, 1, 1), "masks": noise(6, 10, 12)}),
        (GREY, {"faces": np.moveaxis(GREY, 0, -1), "gnd": NUMBERS[None]}),
        (GREY, {"data": GREY.reshape(6, -1).T, "label": NUMBERS[None]}),
        (GREY, {"fea": GREY.reshape(6, -1), "targets": np.eye(3)[NUMBERS].T}),
    ],
)
def test_images_and_labels_are_found(tmp_path, write, images, arrays):
    write(tmp_path / "data.file", arrays)
    for path in (tmp_path / "data.file", tmp_path):
        dataset = read(path)
        assert label_texts(dataset) == list("012012")
        assert (pixels_of(dataset) == images).all()


@every_kind
@pytest.mark.parametrize("names", ["x_train y_train x_test y_test", "XTrain YTrain XTest YTest"])
def test_parts_and_class_names(tmp_path, write, names):
    arrays = dict(zip(names.split(), [GREY[:4], NUMBERS[:4] + 1, GREY[4:], NUMBERS[4:] + 1], strict=True))
    dataset = read(write(tmp_path / "a", arrays | {"class_names": PETS}))
    assert (label_texts(dataset), dataset.parts.tolist()) == (PETS * 2, [0, 0, 0, 0, 2, 2])
    assert labels(tmp_path / "a", label_column="y_train") == PETS * 2


@pytest.mark.parametrize("write", [hdf5, matlab_5, matlab_73])
@pytest.mark.parametrize("name", ["set/{part}/{role}", "{role}/{part}"])
def test_arrays_in_groups_or_structs(tmp_path, write, name):
    arrays = {
        name.format(part=part, role=role): values
        for part in ("train", "test")
        for role, values in {"data": GREY, "target": PETS * 2, "patient": np.arange(6) // 2}.items()
    }
    dataset = read(write(tmp_path / "a", arrays))
    assert (label_texts(dataset), dataset.parts.tolist()) == (PETS * 4, [0] * 6 + [2] * 6)
    assert dataset.groups.tolist() == [0, 0, 1, 1, 2, 2] * 2


@every_kind
def test_labels_in_a_second_file(tmp_path, write):
    for part in ("train", "valid"):
        write(tmp_path / f"level_2_{part}_x.h5", {"x": COLOUR})
        write(tmp_path / f"level_2_{part}_y.h5", {"y": NUMBERS})
    dataset = read(tmp_path)
    assert (label_texts(dataset), dataset.parts.tolist()) == (list("012") * 4, [0] * 6 + [1] * 6)
    assert dataset.skipped == ()


@pytest.mark.parametrize("write", [matlab_5, matlab_73])
def test_matlab_images_without_labels(tmp_path, write):
    for images in (COLOUR, GREY):
        assert (pixels_of(read(write(tmp_path / "a", {"X": np.moveaxis(images, 0, -1)}))) == images).all()


@every_kind
def test_what_is_ambiguous_is_refused_with_the_option_that_reads_it(tmp_path, write):
    path = write(tmp_path / "a", {"day": GREY, "night": GREY[:5] // 2})
    with pytest.raises(DataError, match="--images day"):
        read(path)
    assert (pixels_of(read(path, images="night")) == GREY[:5] // 2).all()

    path = write(tmp_path / "b", {"x": GREY, "shade": NUMBERS, "form": NUMBERS + 5})
    with pytest.raises(DataError, match="--label-column"):
        read(path)
    assert labels(path, label_column="form") == list("567567")


@every_kind
def test_an_option_is_used_or_refused(tmp_path, write):
    path = write(tmp_path / "a", {"x": GREY, "y": NUMBERS})
    assert (pixels_of(read(path, transpose=True)) == GREY.swapaxes(1, 2)).all()
    assert read(path, shape="8x8", label_column="none").classes == ()
    for option in ({"shape": "4x16"}, {"images": "z"}, {"label_column": "z"}, {"group_column": "z"}):
        with pytest.raises(DataError, match="--" + next(iter(option)).replace("_", "-")):
            read(path, **option)


@every_kind
def test_a_cut_or_imageless_file_is_refused(tmp_path, write):
    path = write(tmp_path / "a", {"x": noise(6, 40, 40), "y": NUMBERS})
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(DataError, match="cut short"):
        read(path)
    with pytest.raises(DataError, match=r"no array of images.*weights \(6,\)"):
        read(write(tmp_path / "b", {"weights": NUMBERS}))


@every_kind
def test_a_file_may_be_packed(tmp_path, write):
    (tmp_path / "in").mkdir()
    path = write(tmp_path / "in/a", {"x": GREY, "y": NUMBERS})
    (tmp_path / "a.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert labels(tmp_path / "a.gz") == labels(shutil.make_archive(tmp_path / "z", "zip", path.parent))


@pytest.mark.parametrize("write", [hdf5, matlab_73])
def test_a_large_hdf5_array_is_mapped(tmp_path, monkeypatch, write):
    monkeypatch.setattr(stores, "MAPPED_BYTES", 100)
    dataset = read(write(tmp_path / "a", {"x": COLOUR, "y": NUMBERS}))
    assert (dataset.originals == COLOUR).all()
    assert mapping_of(dataset.originals) or sys.platform == "win32"


def test_an_hdf5_table_gives_its_columns(tmp_path):
    rows = np.rec.fromarrays([NUMBERS * 0.5, NUMBERS], names="depth,label")
    assert labels(hdf5(tmp_path / "a", {"x": GREY, "meta": rows})) == list("012012")


def test_hdf5_that_promises_too_much_or_points_elsewhere_is_refused(tmp_path):
    with h5py.File(tmp_path / "a", "w") as file:
        file.create_dataset("x", (10**6, 1000, 1000), "u1", chunks=True)
    with pytest.raises(DataError, match="limit"):
        read(tmp_path / "a")
    with h5py.File(tmp_path / "b", "w") as file:
        file.create_dataset("x", (2, 8, 8), "u1", external=[(str(tmp_path / "a"), 0, 128)])
    with pytest.raises(DataError, match="other files"):
        read(tmp_path / "b")


@pytest.mark.parametrize(("write", "library"), [(hdf5, "h5py"), (matlab_73, "h5py"), (matlab_5, "scipy.io")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, write, library):
    write(tmp_path / "a", {"x": GREY})
    monkeypatch.setitem(sys.modules, library, None)
    for path in (tmp_path / "a", tmp_path):
        with pytest.raises(MissingExtraError, match=r"tellapart\[arrays\]"):
            read(path)


PHOTOS = smooth(3, 32, 32)


def cifar(*label_columns):
    return (
        np.column_stack([*label_columns, PHOTOS.transpose(0, 3, 1, 2).reshape(3, -1)]).astype("u1").tobytes()
    )


def test_a_cifar_10_batch(tmp_path):
    path = tmp_path / "data_batch_1.bin"
    path.write_bytes(cifar([9, 0, 1]))
    assert labels(path) == ["9", "0", "1"]
    assert (pixels_of(read(path)) == PHOTOS).all()
    path.write_bytes(path.read_bytes()[:-1])
    (tmp_path / "data_batch_2.bin").write_bytes(cifar([9, 0, 1]))
    with pytest.raises(DataError, match=r"CIFAR.*cut short"):
        read(tmp_path)


def test_cifar_10s_folder(tmp_path):
    for name in ("data_batch_1", "data_batch_2", "test_batch"):
        (tmp_path / f"{name}.bin").write_bytes(cifar([0, 1, 2]))
    (tmp_path / "batches.meta.txt").write_text("cat\ndog\nfox\n\n")
    dataset = read(tmp_path)
    assert (label_texts(dataset), dataset.parts.tolist()) == (["cat", "dog", "fox"] * 3, [0] * 6 + [2] * 3)


def test_cifar_100_has_fine_and_coarse_labels(tmp_path):
    for part in ("train", "test"):
        (tmp_path / f"{part}.bin").write_bytes(cifar([19, 0, 1], [99, 5, 0]))
    for kind, count in (("fine", 100), ("coarse", 20)):
        (tmp_path / f"{kind}_label_names.txt").write_text(
            "".join(f"{kind} {n}\n" for n in range(count)) + "\n"
        )
    dataset = read(tmp_path)
    assert label_texts(dataset) == ["fine 99", "fine 5", "fine 0"] * 2
    assert dataset.parts.tolist() == [0, 0, 0, 2, 2, 2]
    assert (pixels_of(dataset)[3:] == PHOTOS).all()
    assert labels(tmp_path, label_column="coarse_label")[:3] == ["coarse 19", "coarse 0", "coarse 1"]


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"\x80\x02}q\x01(U\x0bbatch_labelq\x02", "CIFAR's Python version"),
        (b"7z\xbc\xaf\x27\x1c\0\x04", "7z"),
        (b"Rar!\x1a\x07\x01\0", "RAR"),
        (gzip.compress(bytes(344) + b"n+1\0", mtime=0), "NIfTI"),
        (b"\0\0\0\x20ftypisom" + bytes(4000), "video"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_called_by_their_names(tmp_path, data, name):
    (tmp_path / "a").write_bytes(data)
    for path in (tmp_path / "a", tmp_path):
        with pytest.raises(DataError, match=f"{name}.*does not read"):
            read(path)
