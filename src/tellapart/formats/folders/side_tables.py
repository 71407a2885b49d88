"""Finding the tables among a folder's images that say something about them."""

import re
from collections.abc import Sequence
from functools import cache

from tellapart.core.errors import DataError
from tellapart.formats.ambiguity import AmbiguousDataError, Remedy
from tellapart.formats.folders.patterns import literal
from tellapart.formats.folders.walking import Found
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import part_meant, part_within
from tellapart.formats.registry import TEXT, Format, head_of
from tellapart.formats.storage.nodes import Node
from tellapart.formats.tables import columns
from tellapart.formats.tables.annotations import FEW_ROWS
from tellapart.formats.tables.file_finding import FileFinder, UnclearFileError
from tellapart.formats.tables.label_list import Listing, find_listed_files
from tellapart.formats.tables.table import Table
from tellapart.formats.tables.text_rows import IMAGE_SUFFIX, is_image_name

_MOST_TRIED = 2000  # there may be a table for each class
_LABEL_WORDS = re.compile(r"label|annot|class|categor|truth|标签|类别|標籤", re.IGNORECASE)
_NO_TABLE = re.compile(
    r"readme|licen[sc]e|submission|\.(md|rst|py|ipynb|sh|log|ya?ml|html?|svg)$", re.IGNORECASE
)


def find_tables(
    others: Sequence[tuple[Found, Format | None]],
    images: Sequence[Found],
    home: Node | None,
    options: ReadOptions,
) -> list[Listing]:
    """`home` is where names start from, if not beside each table."""
    stems = {image.stem for image in images}
    # A file that is named after an image is its caption or its boxes.
    candidates = [
        (found, format)
        for found, format in others
        if format and found.stem not in stems and not _NO_TABLE.search(found.node.name)
    ]
    candidates.sort(key=lambda each: (not _is_meant(each[0].node.name), len(each[0].folders)))
    tables = {}
    for found, format in candidates[:_MOST_TRIED]:
        if table := _open(found, format, stems, options):
            tables[found] = table
    finder = FileFinder(lambda: images, options.encoding)
    listings: list[Listing] = []
    # Tables of paths come first, since the others may refer to their rows.
    for found in sorted(tables, key=lambda found: not _has_paths(tables[found])):
        node, table = found.node, tables[found]
        try:
            listing = _by_ids(node, table, listings) or find_listed_files(
                node, table, home or node.parent, finder, options
            )
        except UnclearFileError as error:
            if options.purpose == "predict" or not _is_meant(node.name, table.header):
                continue
            raise AmbiguousDataError(error.cause, [*error.remedies, _leave_out(found)]) from error
        listing = listing or _by_folder_names(node, table, images)
        if listing and _is_about_images(listing):
            listings.append(listing)
    return listings


def names_labels(file_name: str) -> bool:
    return _LABEL_WORDS.search(file_name) is not None


def _is_meant(file_name: str, header: Sequence[str] = ()) -> bool:
    """Whether a table's name or its header says that it holds labels, parts or groups."""
    if names_labels(file_name) or part_within(file_name) is not None:
        return True
    return bool(columns.label_columns(header)) or any(map(columns.gives_parts_or_groups, header))


def _leave_out(table: Found) -> Remedy:
    return Remedy(f"ignore {table.node.name}", ["--exclude", literal(table.path)])


def _open(found: Found, format: Format, stems: set[str], options: ReadOptions) -> Table | None:
    """None for a file that is no table. One that was plainly meant to label the images must be readable."""
    node = found.node
    if not (list_table := format.function("list_table")):
        return None
    start = head_of(node).replace(b"\0", b"").decode(errors="replace") if format is TEXT else ""
    words = re.split(r'[\s,;:|"/\\{}\[\]]+', start)
    names_images = re.search(IMAGE_SUFFIX, start) or not all(map(str.isdecimal, stems.intersection(words)))
    try:
        table = list_table(node, options)
    except DataError as error:
        if names_images and _is_meant(node.name, words[:20]) and options.purpose != "predict":
            raise AmbiguousDataError(str(error), [_leave_out(found)]) from error
        return None
    if "confidence" in table.header and {"source", "guess"} & set(table.header):  # a model's answers
        return None
    if table.header == ["", ""] and _names_a_split(node.name):
        return table._replace(header=["file", "split"])
    return table


def _names_a_split(file_name: str) -> bool:
    """`train_test_split.txt` gives each image's part, whereas `train_split.txt` lists those of one part."""
    return "partition" in file_name or ("split" in file_name and part_meant(file_name) is None)


def _by_folder_names(node: Node, table: Table, images: Sequence[Found]) -> Listing | None:
    """For a table with a row for each folder, such as `patient,label`: a row for each of their images."""
    header, rows = table.header, {name: row for row, name in enumerate(table.cells(0))}
    says_more = columns.label_columns(header) or any(map(columns.is_split, header))
    if columns.label_columns(header[:1]) or not says_more:
        return None
    found = [(image.node, rows[name]) for image in images for name in image.folders if name in rows]
    if 2 * len(found) <= len(images):
        return None
    expanded = Table(
        table.source,
        header,
        cache(lambda column: [table.cells(column)[row] for _, row in found]),
        lambda place: table.place(found[place][1]),
    )
    return Listing(node, expanded, 0, [file for file, _ in found])


def _has_paths(table: Table) -> bool:
    return any(is_image_name(table.cells(column)[0]) for column in range(min(2, len(table.header))))


def _by_ids(node: Node, table: Table, listings: Sequence[Listing]) -> Listing | None:
    """For a table of `id label`, where another of `id path` has the very same ids."""
    if _has_paths(table) or len(table.cells(0)) <= FEW_ROWS:
        return None
    for other in listings:
        if other.column == 1 and len(other.files) == len(table.cells(0)):
            by_id = dict(zip(other.table.cells(0), other.files, strict=True))
            if len(by_id) == len(other.files) and by_id.keys() == set(table.cells(0)):
                return Listing(node, table, 0, [by_id[cell] for cell in table.cells(0)])
    return None


def _is_about_images(listing: Listing) -> bool:
    """False for prose that mentions a file, and for lines of `0 cat` beside images named 0.jpg and 1.jpg."""
    table, names = listing.table, listing.table.cells(listing.column)
    described = columns.label_columns(table.header)[:1] or listing.free
    is_numbered = len(described) == 1 and all(map(str.isdecimal, names))
    names_a_part = part_within(listing.node.name) is not None
    if is_numbered and not names_a_part and len(set(table.cells(described[0]))) == len(names):
        return False
    return _is_meant(listing.node.name, table.header) or 2 * sum(map(bool, listing.files)) > len(names)
