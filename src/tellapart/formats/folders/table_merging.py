"""How the tables in a folder combine with each other, and with its class folders."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tellapart.core.dataset import Dataset
from tellapart.core.errors import DataError
from tellapart.formats.ambiguity import BY_FOLDER, AmbiguousDataError, Remedy
from tellapart.formats.building import in_part, label_texts, relabel
from tellapart.formats.class_names import name_classes
from tellapart.formats.folders.folder_roles import parts_in_paths
from tellapart.formats.folders.patterns import literal
from tellapart.formats.folders.side_tables import names_labels
from tellapart.formats.folders.walking import Found
from tellapart.formats.groups import gather_groups
from tellapart.formats.options import COLUMN_OPTIONS, ReadOptions, names_a_column
from tellapart.formats.parts import EXCLUDED, part_within
from tellapart.formats.tables import columns
from tellapart.formats.tables.annotations import FEW_ROWS, Roles, find_roles, holds_text
from tellapart.formats.tables.label_list import Listing, listed_dataset

# Beside class folders, columns with such names are not suspected of holding the true classes.
_DESCRIPTIVE = re.compile(
    "author|photographer|credit|copyright|licen[sc]e|source|camera|device|size|format|mode|mime|extension"
    "|note|comment|remark|caption|description|title|year|month|rating|quality|checked|reviewe|^age$"
)
_MOST_NAMED = 3  # tables in the notes


def apply_tables(
    dataset: Dataset, images: Sequence[Found], listings: list[Listing], in_doubt: bool, options: ReadOptions
) -> tuple[Dataset, bool]:
    """The dataset with what its tables say, and whether they gave labels. `in_doubt` is about the folders."""
    _check_columns_exist(listings, options)
    rows = {_key(source): row for row, source in enumerate(dataset.sources)}
    by_folder = label_texts(dataset)
    trusted = len(dataset.classes) > 1 and not in_doubt
    labels, parts = [""] * len(dataset), dataset.parts.copy()
    groups = [(list(range(len(dataset))), dataset.group_names)]
    read: list[tuple[str, Dataset]] = []  # the tables that say anything, by name
    labelling: list[tuple[Listing, Roles]] = []  # those that give labels
    for listing in sorted(listings, key=lambda listing: not columns.label_columns(listing.table.header)):
        listing, places = _within(listing, rows)
        known = [(by_folder[row] if trusted else "") or labels[row] for row in places]
        own = _options_for(listing, options)
        roles = _roles(listing, known, own)
        listed = in_part(
            name_classes(listed_dataset(listing, roles, own), listing.node, own), _part_of(listing)
        )
        for row, label in zip(places, label_texts(listed), strict=True):
            if label and labels[row] not in ("", label):
                raise _listed_twice(dataset.sources[row], labels[row], label, listing, labelling)
            labels[row] = label or labels[row]
        np.maximum.at(parts, places, listed.parts)
        groups.append((places, listed.group_names))
        if listed.classes:
            labelling.append((listing, roles))
        if listed.classes or listed.group_names or listed.parts.any():
            read.append((listing.node.name, listed))
    if not read:
        return dataset, False
    keeps_folders = not labelling or _keeps_folders(dataset, labels, trusted, labelling[0], options)
    if keeps_folders:
        names = _folder_names(labels, by_folder)
        labels = [folder or names.get(label, label) for folder, label in zip(by_folder, labels, strict=True)]
    if not parts.any() and not keeps_folders and options.split_column is None:
        parts = parts_in_paths([image.folders for image in images], labels)
    files = ", ".join(name for name, _ in read[:_MOST_NAMED])
    more = f" and {len(read) - _MOST_NAMED:,} more" if len(read) > _MOST_NAMED else ""
    dataset = replace(
        relabel(dataset, labels, dataset.name),
        format=dataset.format if not labelling or (keeps_folders and dataset.classes) else "label list",
        parts=parts,
        group_names=gather_groups(len(dataset), groups),
        skipped=tuple(entry for _, listed in read for entry in listed.skipped),
        notes=(
            *(dataset.notes if keeps_folders else ()),
            f"{'Labels' if labelling else 'Parts or groups'} were read from {files}{more}.",
            *(note for _, listed in read[:_MOST_NAMED] for note in listed.notes),
        ),
    )
    return dataset, bool(labelling)


def _key(source: str) -> str:
    return os.path.normcase(os.path.normpath(source))


def _within(listing: Listing, rows: dict[str, int]) -> tuple[Listing, list[int]]:
    """The listing without the files that were left out, and the dataset's row for each that remains."""
    files, places, left_out = list(listing.files), [], set()
    for place, (file, name) in enumerate(zip(files, listing.table.cells(listing.column), strict=True)):
        row = rows.get(_key(file.source)) if file else None
        if row is not None:
            places.append(row)
        elif file and (name.startswith("..") or os.path.isabs(name)):  # noqa: PTH117
            raise DataError(
                f"{listing.node.source} lists {name}, which lies elsewhere. Give that list as the data."
            )
        elif file:
            files[place] = None
            left_out.add(place)
    return listing._replace(files=files, left_out=left_out), places


def _has_column(listing: Listing, choice: str | int | None) -> bool:
    header = listing.table.header
    return columns.find_column(choice, header, len(header)) not in (None, listing.column)


def _check_columns_exist(listings: Sequence[Listing], options: ReadOptions) -> None:
    for option in COLUMN_OPTIONS:
        if not options.shared and not any(_has_column(each, getattr(options, option)) for each in listings):
            node, table = listings[0].node, listings[0].table
            if (
                columns.chosen_column(options, table.header, len(table.header), node.source, option)
                is not None
            ):
                raise DataError(
                    f"Column {getattr(options, option)} of {node.source} names the files. Choose another."
                )


def _options_for(listing: Listing, options: ReadOptions) -> ReadOptions:
    """Not every table needs to have the columns that the options name."""
    if names_a_column(options.split_column) and not _has_column(listing, options.split_column):
        options = replace(options, split_column=None)
    if options.asks_for_groups and not _has_column(listing, options.group_column):
        options = replace(options, group_column="none")
    lacks_labels = names_a_column(options.label_column) and not _has_column(listing, options.label_column)
    if lacks_labels or options.by_folder or options.labels_from_pattern:
        options = replace(options, label_column="none")
    return options


def _part_of(listing: Listing) -> int | None:
    name = listing.node.name
    if listing.table.header == ["file", "split"]:
        return None
    return EXCLUDED if name.lower().startswith("exclude") else part_within(name)


def _roles(listing: Listing, known: list[str], options: ReadOptions) -> Roles:
    """`known` are the listed images' labels so far. If all have one, the table need give none."""
    table, found = listing.table, [row for row, file in enumerate(listing.files) if file]
    roles = find_roles(table, listing.free, listing.node.source, options)
    if options.label_column is not None:
        return roles
    if roles.one_hot:
        return (
            roles
            if not all(known) or names_labels(listing.node.name)
            else Roles(roles.splits, roles.groups, [])
        )
    cells = {column: [table.cells(column)[row] for row in found] for column in roles.labels}
    # Captions and checksums differ in every row.
    possible = [column for column, texts in cells.items() if not len(set(texts)) == len(texts) > FEW_ROWS]
    plainly_named = [column for column in cells if columns.is_label(table.header[column])]
    if plainly_named or not all(known):
        return roles._replace(labels=plainly_named or possible)
    if len(possible) == 1 and (names_labels(listing.node.name) or _part_of(listing) is not None):
        return roles._replace(labels=possible)
    pairs = {column: set(zip(known, cells[column], strict=True)) for column in possible}
    if any(len(pairs[column]) == len(set(known)) == len(set(cells[column])) for column in possible):
        return roles._replace(labels=[])
    if rivals := [table.name(each) for each in possible if _may_be_classes(table.header[each], cells[each])]:
        raise AmbiguousDataError(
            f'{listing.node.source} names the images, and its column "{rivals[0]}" sorts them in another way '
            "than their folders do.",
            [*columns.label_remedies(rivals), _by_folders(roles)],
        )
    return roles._replace(labels=[])


def _may_be_classes(name: str, cells: Sequence[str]) -> bool:
    values = set(cells) - {""}
    if _DESCRIPTIVE.search(columns.plain(name)) or not 1 < len(values) <= len(cells) / 2:
        return False
    return holds_text(cells) or (bool(name) and len(values) <= FEW_ROWS and all(map(str.isdecimal, values)))


def _by_folders(roles: Roles) -> Remedy:
    """--by-folder would also drop the table's parts and groups."""
    return (
        BY_FOLDER._replace(arguments=["--label-column", "none"])
        if roles.splits or roles.groups
        else BY_FOLDER
    )


def _keeps_folders(
    dataset: Dataset, labels: list[str], trusted: bool, first: tuple[Listing, Roles], options: ReadOptions
) -> bool:
    """Whether the folders are the listed classes. Good class folders may have other names for them."""
    by_folder = label_texts(dataset)
    folders: dict[str, str] = {}
    listed: dict[str, str] = {}
    for source, label, folder in zip(dataset.sources, labels, by_folder, strict=True):
        if not (label and folder):
            continue
        crossed = label != folder and label in dataset.classes and not label.isdecimal()
        one_to_one = folders.setdefault(label, folder) == folder and listed.setdefault(folder, label) == label
        if label != folder and not trusted:
            return False
        if crossed or not one_to_one:
            if options.label_column is not None:
                return False
            listing, roles = first
            by_table = [] if roles.one_hot else columns.label_remedies([listing.table.name(roles.labels[0])])
            raise AmbiguousDataError(
                f'{source} is in the folder "{folder}", but {listing.node.name} lists it as "{label}".',
                [*by_table, _by_folders(roles)],
            )
    return trusted or bool(folders) or len(dataset.classes) < 2


def _folder_names(labels: list[str], by_folder: list[str]) -> dict[str, str]:
    """The class folder that each listed label stands for. The label 7 is the folder 00007."""
    numbered = {folder.lstrip("0") or "0": folder for folder in set(by_folder) if folder.isdecimal()}
    return numbered | {
        label: folder for label, folder in zip(labels, by_folder, strict=True) if label and folder
    }


def _listed_twice(
    source: str, one: str, other: str, listing: Listing, earlier: list[tuple[Listing, Roles]]
) -> AmbiguousDataError:
    names = [literal(each.node.name) for each in (listing, *(each for each, _ in earlier[:1]))]
    # Each way of labelling may have a table for each part.
    globs = list(dict.fromkeys(re.sub("trainval|train|test|val", "*", name) for name in names))
    globs = globs if len(globs) > 1 else list(dict.fromkeys(names))
    remedies = [Remedy(f"ignore {glob}", ["--exclude", glob]) for glob in globs]
    return AmbiguousDataError(
        f'{source} has several labels: "{one}" and, in {listing.node.name}, "{other}". Keep one.', remedies
    )
