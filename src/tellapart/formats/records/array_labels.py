"""The labels, parts, groups and class names of an array of images, from the arrays that go with it."""

import re

from tellapart.core.dataset import UNLABELLED, Dataset
from tellapart.core.errors import DataError
from tellapart.formats.building import array_labels, relabel, with_columns
from tellapart.formats.class_names import numbered, rename
from tellapart.formats.labels import as_text
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.stored_array import Array, find_array
from tellapart.formats.tables import columns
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
    if counts_from_one and "0" not in dataset.classes:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
    else:
        by_number = numbered(names, dataset.classes)
    by_number[str(UNLABELLED)] = ""
    return rename(dataset, by_number) if set(dataset.classes) <= by_number.keys() else dataset


def with_labels(
    dataset: Dataset, arrays: list[Array], options: ReadOptions, where: str, file: str
) -> Dataset:
    """The images at `where`, with what these arrays of `file` say about them."""
    if options.purpose == "predict":
        return dataset
    per_image = [array for array in arrays if array.sizes == (len(dataset),)]
    header = [_column_name(array) for array in per_image]
    grouping = columns.group_columns(options, header, len(header), file)
    split = columns.find_column(options.split_column, header, len(header))
    taken = [per_image[column] for column in [*grouping, split] if column is not None]

    labels = _choose_labels([array for array in arrays if array not in taken], len(dataset), options, file)
    if labels is not None:
        texts = _label_texts(labels, len(dataset), file)
        check_pair(where, len(dataset), f"{file}:{labels.name}", len(texts))
        dataset = relabel(dataset, texts, file)

    def cells(column: int) -> list[str]:
        return [as_text(value).strip() for value in per_image[column].load().ravel()]

    table = Table(header, cells, lambda row: f"{file}, row {row + 1}")
    others = [column for column, array in enumerate(per_image) if array is not labels]
    return with_columns(dataset, table, others, grouping, options)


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


def _choose_labels(arrays: list[Array], count: int, options: ReadOptions, file: str) -> Array | None:
    if options.label_column is not None:
        if asked := find_array(arrays, str(options.label_column)):
            return asked
        column = columns.chosen_column(options, [array.name for array in arrays], len(arrays), file)
        return None if column is None else arrays[column]

    singulars = [re.sub(r"(?<=ss)es$|(?<!s)s$", "", array.role) for array in arrays]
    if (column := columns.label_column(singulars)) is not None:
        return arrays[column]
    fitting = [
        array
        for array in arrays
        if count in array.shape
        and not array.may_be_images
        and columns.may_hold_labels(array.name.rstrip("s"))
    ]
    if len(fitting) > 1:
        raise columns.undecided(file, [array.name for array in fitting])
    return fitting[0] if fitting else None


def _label_texts(labels: Array, count: int, file: str) -> list[str]:
    """From a vector, or from one-hot rows or columns."""
    values = labels.load()
    values = values.reshape(1, -1) if count == 1 == labels.shape[0] else values.reshape(labels.sizes)
    if values.ndim == 2 and len(values) != count:
        values = values.T
    if values.ndim == 1 and values.dtype.kind in "iu":  # the usual case, which this makes quick
        return list(map(str, values.tolist()))
    return array_labels(values, file)
