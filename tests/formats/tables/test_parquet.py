import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.formats.samples import encoded, labels, noise, pixels_of, put, read

IMAGES = noise(3, 4, 4)
FILES = list(map(encoded, IMAGES))
CLASS_LABEL = {"names": ["cat", "dog"], "_type": "ClassLabel"}


def saved(folder, features=None, **columns):
    metadata = {"huggingface": json.dumps({"info": {"features": features or {}}})}
    pq.write_table(pa.table(columns, metadata=metadata), folder / "a.parquet")
    return folder / "a.parquet"


def test_view_columns(tmp_path):
    names = pa.array(["a", "b", "a"], pa.string_view())
    path = saved(tmp_path, image=pa.array(FILES, pa.binary_view()), label=names)
    assert (pixels_of(read(path)) == IMAGES).all()
    assert labels(path) == ["a", "b", "a"]
    put(tmp_path, "1.png", "2.png", "3.png")
    files = pa.array(["1.png", "2.png", "3.png"], pa.string_view())
    assert labels(saved(tmp_path, file=files, label=names)) == ["a", "b", "a"]


@pytest.mark.parametrize("feature", [{"feature": CLASS_LABEL, "_type": "List"}, [CLASS_LABEL]])
def test_a_list_of_class_labels_keeps_its_names(tmp_path, feature):
    assert labels(saved(tmp_path, {"pets": feature}, image=FILES, pets=[[1], [], [0]])) == ["dog", "", "cat"]
    path = saved(tmp_path, {"pets": feature}, image=FILES, pets=[[0, 1], [], None])
    assert labels(path) == ["cat, dog", "(none)", ""]


def test_a_split_that_is_stored_as_class_numbers(tmp_path):
    features = {"split": {"names": ["test", "train"], "_type": "ClassLabel"}}
    dataset = read(saved(tmp_path, features, image=FILES, pet=["a", "b", "a"], split=[1, 1, 0]))
    assert (dataset.parts.tolist(), dataset.classes) == ([0, 0, 2], ("a", "b"))
