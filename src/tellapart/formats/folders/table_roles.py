"""Which columns of a table in a folder to use, given the options and the labels that are known already."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tellapart.core.errors import DataError
from tellapart.core.wording import listed
from tellapart.formats.ambiguity import BY_FOLDER, AmbiguousDataError, Remedy
from tellapart.formats.folders.side_tables import names_labels
from tellapart.formats.label_sets import has_several
from tellapart.formats.labels import without_boxes
from tellapart.formats.options import COLUMN_OPTIONS, ReadOptions, names_a_column
from tellapart.formats.parts import EXCLUDED, part_within
from tellapart.formats.tables import columns
from tellapart.formats.tables.annotations import FEW_ROWS, Roles, find_roles, holds_text
from tellapart.formats.tables.label_list import Listing
from tellapart.formats.tables.marks import label_headers, mark_columns, marked_labels

# Beside class folders, columns with such names are not suspected of holding the true classes.
_DESCRIPTIVE = re.compile(
    "author|photographer|credit|copyright|licen[sc]e|source|camera|device|size|format|mode|mime|extension"
    "|note|comment|remark|caption|description|title|year|month|rating|quality|checked|reviewe|^age$"
    "|fold|score|resolution|orientation|owner|upload|collect|date"
)


def check_columns_exist(listings: Sequence[Listing], options: ReadOptions) -> None:
    """A column that an option names must be in one of the tables."""
    node, header = listings[0].node, listings[0].table.header
    for option in COLUMN_OPTIONS:
        choice = getattr(options, option)
        is_needed = names_a_column(choice) and not options.shared
        if is_needed and not any(_has_column(each, choice) for each in listings):
            columns.chosen_column(options, header, node.source, option)  # names the columns
            raise DataError(f"Column {choice} of {node.source} names the files. Choose another.")


def options_for(listing: Listing, options: ReadOptions) -> ReadOptions:
    """Not every table needs to have the columns that the options name."""
    if names_a_column(options.split_column) and not _has_column(listing, options.split_column):
        options = replace(options, split_column=None)
    if options.asks_for_groups and not _has_column(listing, options.group_column):
        options = replace(options, group_column="none")
    lacks_labels = names_a_column(options.label_column) and not _has_column(listing, options.label_column)
    if lacks_labels or options.by_folder or options.labels_from_pattern:
        options = replace(options, label_column="none")
    return options


def part_of(listing: Listing) -> int | None:
    """The part that the table's name gives to all its images, as `test.txt` does."""
    name = listing.node.name
    if listing.table.header == ["file", "split"]:
        return None
    return EXCLUDED if name.lower().startswith("exclude") else part_within(name)


def side_roles(listing: Listing, known: list[str], options: ReadOptions) -> Roles:
    """`known` are the listed images' labels so far. If all have one, the table need give none."""
    table, name = listing.table, listing.node.name
    roles = find_roles(table, listing.free, options)
    without_labels = Roles(roles.splits, roles.groups, [])
    if options.label_column is not None or (options.multi_label and roles.one_hot):
        return roles
    if roles.one_hot:
        return without_labels if all(known) and not names_labels(name) else roles
    found = [row for row, file in enumerate(listing.files) if file]
    cells = {column: without_boxes([table.cells(column)[row] for row in found]) for column in roles.labels}
    if known in cells.values() and all(listing.files):
        return without_labels
    if any(columns.is_label(table.header[column]) for column in roles.labels):
        return roles
    # Captions and checksums differ in every row.
    possible = [column for column, texts in cells.items() if not len(set(texts)) == len(texts) > FEW_ROWS]
    is_named_for_labels = names_labels(name) or part_of(listing) is not None
    if not all(known) or (len(possible) == 1 and (is_named_for_labels or options.multi_label)):
        return roles._replace(labels=possible)

    if any(_sort_alike(known, cells[column]) for column in possible):
        return without_labels
    # Without a header, several columns of numbers are a box.
    suspects = [each for each in possible if table.header[each] or len(cells) == 1 or holds_text(cells[each])]
    if rivals := [table.name(each) for each in suspects if _may_be_classes(table.header[each], cells[each])]:
        raise AmbiguousDataError(
            f'{listing.node.source} names the images, and its column "{rivals[0]}" sorts them in another way '
            "than their folders do.",
            [*columns.label_remedies(rivals), folders_remedy(roles)],
        )
    return without_labels


def unused_marks_notes(listings: Sequence[Listing]) -> list[str]:
    """For tables that gave no labels, but have a column of 0 and 1 for each of several things."""
    notes = []
    for listing in listings:
        table = listing.table
        marks = mark_columns(
            table, [each for each in listing.free if not columns.is_split(table.header[each])]
        )
        if marks and has_several(set(marked_labels(table, marks))):
            names = listed(label_headers(table, marks))
            notes.append(
                f"To learn the columns of {listing.node.name} instead ({names}), give --multi-label."
            )
    return notes


def folders_remedy(roles: Roles) -> Remedy:
    if roles.splits or roles.groups:  # which --by-folder would drop too
        return BY_FOLDER._replace(arguments=["--label-column", "none"])
    return BY_FOLDER


def _sort_alike(labels: Sequence[str], others: Sequence[str]) -> bool:
    return len(set(zip(labels, others, strict=True))) == len(set(labels)) == len(set(others))


def _may_be_classes(name: str, cells: Sequence[str]) -> bool:
    values = set(cells) - {""}
    if _DESCRIPTIVE.search(columns.plain(name)) or not 1 < len(values) <= len(cells) / 2:
        return False
    if not all(map(str.isdecimal, values)):
        return holds_text(cells)
    return len(values) <= FEW_ROWS or values <= set(map(str, range(len(values) + 1)))


def _has_column(listing: Listing, choice: str | int | None) -> bool:
    return columns.find_columns(choice, listing.table.header) not in ([], [listing.column])
