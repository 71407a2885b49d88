"""The file of labels that lies beside a file of images, and is found by its name."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from tellapart.core.dataset import Dataset
from tellapart.core.errors import DataError
from tellapart.formats.labels import tidy_labels
from tellapart.formats.options import COLUMN_OPTIONS, ReadOptions
from tellapart.formats.records.array_labels import check_pair, with_labels
from tellapart.formats.records.stored_array import Array
from tellapart.formats.registry import TEXT, format_of, head_of, recognise
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.tables import columns
from tellapart.formats.tables.annotations import annotate, find_roles
from tellapart.formats.tables.list_text import list_text
from tellapart.formats.tables.table import Table
from tellapart.formats.tables.text_rows import Row, find_delimiter, split_rows, utf8_text
from tellapart.imaging.signatures import is_web_page

_X_OR_Y = r"(?<![a-z]){0}(?![a-z])|^{0}(?=train|test|val)|(?:(?<=train)|(?<=test)|(?<=val)){0}(?![a-z])"
_IMAGE_WORDS = re.compile(r"images?|imgs?|pixels|features|data(?!set)|" + _X_OR_Y.format("x"))
_LABEL_WORDS = re.compile(r"labels?|lbls?|targets?|" + _X_OR_Y.format("y"))
_FORM_WORDS = re.compile(r"\d+x\d+|idx\d?|ubyte|\.(gz|np[yz]|h5|hdf5?|mat|[ct]sv|txt)\b")


def arrays_in(node: Node, options: ReadOptions) -> list[Array]:
    return format_of(node).function("arrays")(node, options)


def file_beside(images: Node, options: ReadOptions) -> Node | None:
    """The file whose name differs from that of the images as `y_train.csv` does from `x_train.npy`."""
    own_format = format_of(images)
    if own_format is TEXT and _LABEL_WORDS.search(_spaced(images.name)):
        return None
    for node in _named_alike(images):
        names_labels = _LABEL_WORDS.search(_spaced(node.name)) is not None
        if own_format is TEXT and not names_labels:
            continue
        with reasons(node.source):
            head = head_of(node)
        format = recognise(head)
        if format is TEXT and names_labels:
            return node
        if format is own_format and not any(array.may_be_images for array in arrays_in(node, options)):
            return node
        if format is None and "label" in node.name.lower():
            what = "a web page, not data" if is_web_page(head) else "not a file of labels"
            raise DataError(f"{node.source} is {what}. Copy or download it again.")
    return None


def with_labels_beside(dataset: Dataset, images: Node, options: ReadOptions) -> Dataset:
    """The dataset of a file that holds only images, with what its labels file says, row by row."""
    if options.purpose == "predict":
        return dataset
    is_wanted = options.label_column != "none" or options.asks_for_groups_or_parts
    file = file_beside(images, options) if is_wanted else None
    if file and format_of(file) is TEXT:
        return _with_label_table(dataset, images, file, options)
    if file:
        return with_labels(dataset, arrays_in(file, options), options, images.source, file)
    options.refuse(COLUMN_OPTIONS, images.source, "it holds only images, and has no labels file beside it")
    note = f"No labels file with a matching name lies beside {images.source}."
    return replace(dataset, notes=(*dataset.notes, note)) if is_wanted else dataset


def read_with_labels_beside(
    node: Node, options: ReadOptions, read: Callable[[ReadOptions], Dataset]
) -> Dataset:
    """For a pixel table, which `read` reads. Labels of its own come before those of a file beside it."""
    if options.purpose == "predict" or options.label_column == "none" or not file_beside(node, options):
        return read(options)
    without_columns = replace(options, label_column=None, group_column=None, split_column=None)
    dataset = read(without_columns)
    if dataset.classes:
        return dataset if options == without_columns else read(options)
    notes = tuple(note.replace(" no labels,", "") for note in dataset.notes)
    return with_labels_beside(replace(dataset, notes=notes), node, options)


def _named_alike(images: Node) -> list[Node]:
    """The other files with the same key, the likeliest first."""
    folder, key = images.parent, _key(images.name)
    if key and _key(folder.name) == key:  # Windows unpacks each file into a folder of its own name
        folder = folder.parent
    with reasons(folder.source):
        alike = [node for node in folder.children() if _key(node.name) == key]
        inside = [inner for node in alike if node.is_folder and key for inner in node.children()]
    files = [node for node in [*alike, *inside] if not node.is_folder and _key(node.name) == key]

    usual = _usual_name(images).lower()
    files.sort(key=lambda node: (node.name.lower() != usual, "label" not in node.name.lower()))
    return [node for node in files if node.name != images.name]


def _usual_name(images: Node) -> str:
    """The name that `convert` gives a labels file, or else `y` for `x`."""
    if companions := format_of(images).function("companions"):
        return companions(Path(images.name))[0].name
    return re.sub(_X_OR_Y.format("x"), "y", images.name.lower())


@lru_cache(maxsize=2**12)  # each shard in a folder asks for the keys of all
def _key(name: str) -> str:
    """What the names of an images file and its labels file share."""
    name = _spaced(name)
    for words in (_FORM_WORDS, _IMAGE_WORDS, _LABEL_WORDS):
        name = words.sub(" ", name)
    return re.sub(r"[\W_]", "", name)


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _with_label_table(dataset: Dataset, images: Node, file: Node, options: ReadOptions) -> Dataset:
    """From a text file that has a row for each image, in the same order."""
    rows = _rows(file, options)
    if len(rows) == 1 and len(rows[0].cells) == len(dataset):  # all the labels on one line
        rows = [Row(rows[0].line, [cell]) for cell in rows[0].cells]
    header = rows.pop(0).cells if _starts_with_header(rows, len(dataset)) else []
    check_pair(images.source, len(dataset), file.source, len(rows))

    width = max([len(header), *(len(row.cells) for row in rows)])
    padded = (row.cells + [""] * (width - len(row.cells)) for row in rows)
    cells = [tidy_labels(list(column)) for column in zip(*padded, strict=True)]
    if not header and width > 1 and all(set(column) <= {"0", "1"} for column in cells):
        header = [str(number) for number in range(width)]  # one-hot
    header += [""] * (width - len(header))

    table = Table(file.source, header, cells.__getitem__, lambda row: f"{file.source}, line {rows[row].line}")
    dataset = replace(dataset, notes=(*dataset.notes, f"Labels were read from {file.name}, row by row."))
    return annotate(dataset, table, find_roles(table, range(width), options), file, options)


def _starts_with_header(rows: list[Row], count: int) -> bool:
    """A first row that is like the others is no header, so one label too many never shifts the rest."""
    if len(rows) != count + 1:
        return bool(rows) and bool(columns.label_columns(rows[0].cells))
    below = {cell for row in rows[1:] for cell in enumerate(row.cells)}
    return not below.issuperset(enumerate(rows[0].cells))


def _rows(file: Node, options: ReadOptions) -> list[Row]:
    text = list_text(utf8_text(file, options.encoding), file.source)
    delimiter = find_delimiter(text, file.source)
    rows = list(split_rows(text, delimiter, file.source))
    if delimiter == " " and len({len(row.cells) for row in rows}) > 1:  # the spaces are inside labels
        return list(split_rows(text, "\t", file.source))
    return rows
