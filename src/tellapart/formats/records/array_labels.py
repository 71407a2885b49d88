"""The labels, parts, groups and class names of an array of images, from the arrays that go with it."""

import re
from dataclasses import replace
from functools import cache

from tellapart.core.dataset import UNLABELLED, Dataset
from tellapart.core.errors import DataError
from tellapart.formats.building import array_labels
from tellapart.formats.class_names import numbered, rename
from tellapart.formats.labels import as_text, label_names
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.stored_array import Array, find_array
from tellapart.formats.storage.nodes import Node
from tellapart.formats.tables import columns
from tellapart.formats.tables.annotations import annotate, find_roles
from tellapart.formats.tables.table import Table

_CLASS_LIST = re.compile(r"(list )?(classes|categories)|(class|label|target|category) ?(names|list)")


def is_class_list(array: Array) -> bool:
    """Whether this names each class once. With repeats, an array named `classes` holds the labels."""
    if not _CLASS_LIST.fullmatch(array.role) or len(array.sizes) > 1:
        return False
    return len(set(map(as_text, array.load().flat))) == array.sizes[0]


def with_class_names(dataset: Dataset, class_list: Array, counts_from_one: bool) -> Dataset:
    if class_list.is_numeric:
        return dataset
    names = [as_text(name) for name in class_list.load().ravel()]
    labels = label_names(dataset.classes)
    if counts_from_one and "0" not in labels:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
    else:
        by_number = numbered(names, labels)
    by_number[str(UNLABELLED)] = ""
    return rename(dataset, by_number) if set(labels) <= by_number.keys() else dataset


def with_labels(
    dataset: Dataset, arrays: list[Array], options: ReadOptions, where: str, file: Node
) -> Dataset:
    """The images at `where`, with what these arrays of `file` say about them."""
    count = len(dataset)
    if options.purpose == "predict":
        return dataset
    if options.label_column is None:
        candidates = _label_candidates(arrays, count)
    elif asked := find_array(arrays, str(options.label_column)):
        candidates, options = [asked], replace(options, label_column=None)
    else:
        candidates = []
    arrays = [array for array in arrays if array.sizes == (count,) or array in candidates]

    @cache
    def cells(column: int) -> list[str]:
        texts = _texts(arrays[column], count, file.source)
        check_pair(where, count, f"{file.source}:{arrays[column].name}", len(texts))
        return texts

    header = list(map(_column_name, arrays))
    table = Table(file.source, header, cells, lambda row: f"{file.source}, row {row + 1}")
    free = [column for column, array in enumerate(arrays) if array not in candidates]
    roles = find_roles(table, free, options, list(map(arrays.index, candidates)))
    return annotate(dataset, table, roles, file, options)


def check_pair(images: str, count: int, labels: str, label_count: int) -> None:
    if count != label_count:
        raise DataError(
            f"{images} has {count:,} images, but {labels} has {label_count:,} labels. They are not a pair. "
            "To read the images without labels, give --label-column none."
        )


def _column_name(array: Array) -> str:
    """`train_groups` and `test_groups` are one column."""
    if columns.is_split(array.name):
        return array.name
    return array.role if array.part is not None and array.role else array.name.split("/")[-1]


def _label_candidates(arrays: list[Array], count: int) -> list[Array]:
    """The array that is named like labels, or else all that have a value for each image."""
    singulars = [re.sub(r"(?<=ss)es$|(?<!s)s$", "", array.role) for array in arrays]
    if (column := columns.label_column(singulars)) is not None:
        return [arrays[column]]
    return [
        array
        for array in arrays
        if count in array.shape
        and not array.may_be_images
        and columns.may_hold_labels(array.name.rstrip("s"))
        and array.role != "names"
    ]


def _texts(labels: Array, count: int, file: str) -> list[str]:
    """From a vector, or from one-hot or multi-hot rows or columns."""
    values = labels.load()
    values = values.reshape(1, -1) if count == 1 == labels.shape[0] else values.reshape(labels.sizes)
    if values.ndim == 2 and len(values) != count:
        values = values.T
    if values.ndim == 1 and values.dtype.kind in "iu":  # the usual case, which this makes quick
        return list(map(str, values.tolist()))
    return array_labels(values, file)
