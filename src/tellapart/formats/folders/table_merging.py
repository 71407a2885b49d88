"""How the tables in a folder combine with each other, and with its class folders."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Dataset, Part
from tellapart.core.errors import DataError
from tellapart.formats.ambiguity import MULTI_LABEL, AmbiguousDataError, Remedy, repeated
from tellapart.formats.building import in_part, label_texts, relabel
from tellapart.formats.class_names import name_classes
from tellapart.formats.folders import table_roles
from tellapart.formats.folders.folder_roles import parts_in_paths
from tellapart.formats.folders.patterns import literal
from tellapart.formats.folders.table_roles import folders_remedy, part_of
from tellapart.formats.folders.walking import Found
from tellapart.formats.groups import gather_groups
from tellapart.formats.label_sets import has_several
from tellapart.formats.labels import joined, label_names, names_in, quoted
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import natural_order
from tellapart.formats.tables import columns
from tellapart.formats.tables.annotations import Roles
from tellapart.formats.tables.label_list import Listing, listed_dataset

_FOLD = re.compile(r"\d+\.\w+$")  # the end of a name such as train1.txt
_MOST_NAMED = 3  # tables in the notes


class Source(NamedTuple):
    """A table that says something about the folder's images."""

    listing: Listing
    roles: Roles
    listed: Dataset  # its own images
    rows: list[int]  # where those are among the folder's


def apply_tables(
    dataset: Dataset, images: Sequence[Found], listings: list[Listing], in_doubt: bool, options: ReadOptions
) -> tuple[Dataset, bool]:
    """The dataset with what its tables say, and whether they gave labels. `in_doubt` is about the folders."""
    table_roles.check_columns_exist(listings, options)
    trusted = len(dataset.classes) > 1 and not in_doubt
    sources, labels = _read_tables(dataset, listings, trusted, options)
    parts = dataset.parts.copy()
    for source in sources:
        np.maximum.at(parts, source.rows, source.listed.parts)
    _check_one_split(sources, parts)
    if not any(labels) and options.label_column is None:
        dataset = replace(dataset, notes=(*dataset.notes, *table_roles.unused_marks_notes(listings)))
    sources = [
        each for each in sources if each.listed.classes or each.listed.group_names or each.listed.parts.any()
    ]
    if not sources:
        return dataset, False
    labelling = [source for source in sources if source.listed.classes]
    _check_all_placed(dataset, images, labelling)
    if not labelling or _keeps_folders(dataset, labels, trusted, labelling[0], options):
        labels = _with_folder_names(labels, label_texts(dataset))
    else:
        dataset = replace(dataset, classes=(), notes=())
        if not parts.any() and options.split_column is None:
            parts = parts_in_paths([image.folders for image in images], labels)

    groups = [(source.rows, source.listed.group_names) for source in sources]
    dataset = replace(
        relabel(dataset, labels, dataset.name),
        format="label list" if labelling and not dataset.classes else dataset.format,
        parts=parts,
        group_names=gather_groups(len(dataset), [(range(len(dataset)), dataset.group_names), *groups]),
        skipped=tuple(entry for source in sources for entry in source.listed.skipped),
        notes=(*dataset.notes, *_notes(sources, "Labels" if labelling else "Parts or groups")),
    )
    return dataset, bool(labelling)


def _read_tables(
    dataset: Dataset, listings: list[Listing], trusted: bool, options: ReadOptions
) -> tuple[list[Source], list[str]]:
    """What each table says, and the label that they give to each of the dataset's images."""
    row_of = {_key(source): row for row, source in enumerate(dataset.sources)}
    labels = [""] * len(dataset)
    by_folder = label_texts(dataset) if trusted else labels
    sources: list[Source] = []
    # Those that name their labels come first, and may spare the others a question.
    for listing in sorted(listings, key=lambda listing: not columns.label_columns(listing.table.header)):
        listing, rows = _within(listing, row_of)
        own = table_roles.options_for(listing, options)
        roles = table_roles.side_roles(listing, [by_folder[row] or labels[row] for row in rows], own)
        listed = name_classes(listed_dataset(listing, roles, own), listing.node, own)
        listed = in_part(listed, part_of(listing))
        for row, label in zip(rows, label_texts(listed), strict=True):
            if label and options.multi_label:
                label = joined(names_in(labels[row]) + names_in(label))
            elif label and labels[row] not in ("", label):
                earlier = [each.listing for each in sources if each.listed.classes and row in each.rows]
                raise _listed_twice(dataset.sources[row], [labels[row], label], [listing, *earlier[:1]])
            labels[row] = label or labels[row]
        sources.append(Source(listing, roles, listed, rows))
    return sources, labels


def _check_all_placed(dataset: Dataset, images: Sequence[Found], sources: list[Source]) -> None:
    """Refuse images in a folder beside train/ and test/, if their table gives them labels but no part."""
    partless = [each for each in sources if not each.roles.splits and part_of(each.listing) is None]
    rows, labels = {row for each in partless for row in each.rows}, label_texts(dataset)
    unplaced = ["listed" if row in rows and not label else "" for row, label in enumerate(labels)]
    if any(unplaced) and dataset.parts.any():
        parts_in_paths([image.folders for image in images], unplaced)


def _check_one_split(sources: list[Source], parts: NDArray[np.uint8]) -> None:
    """Lists such as train1.txt and test2.txt are of different folds, which cannot all be held out."""
    numbered = {match[0] for each in sources if (match := _FOLD.search(each.listing.node.name))}
    training = [source for source in sources if part_of(source.listing) == Part.TRAIN]
    if len(numbered) > 1 and any((parts[each.rows] == Part.TEST).any() for each in training):
        first, *others = [f"*{ending}" for ending in sorted(numbered, key=natural_order)]
        raise AmbiguousDataError(
            f"{training[0].listing.node.source} and the lists beside it split the images in several ways.",
            [Remedy(f"keep only {first}", repeated("--exclude", others))],
        )


def _notes(sources: list[Source], what: str) -> list[str]:
    named, more = sources[:_MOST_NAMED], len(sources) - _MOST_NAMED
    files = ", ".join(dict.fromkeys(source.listing.node.name for source in named))
    if more > 0:
        files += f" and {more:,} more"
    own_notes = dict.fromkeys(note for source in named for note in source.listed.notes)
    return [f"{what} were read from {files}.", *own_notes]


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


def _keeps_folders(
    dataset: Dataset, labels: list[str], trusted: bool, first: Source, options: ReadOptions
) -> bool:
    """Whether the folders are the listed classes. Good class folders may have other names for them."""
    if options.multi_label or has_several(set(labels)):  # a folder can give only one of an image's labels
        _check_table_is_meant(dataset, labels, trusted, first, options)
        return False
    pairs = list(zip(labels, label_texts(dataset), strict=True))
    if options.label_column is not None and all(label or not folder for label, folder in pairs):
        return False
    listed = {pair for pair in pairs if all(pair)}
    if len({folder for _, folder in listed}) == 1 < len(listed) and set(labels).isdisjoint(dataset.classes):
        return False  # that one folder only holds the listed files
    folder_of: dict[str, str] = {}
    label_of: dict[str, str] = {}
    for source, (label, folder) in zip(dataset.sources, pairs, strict=True):
        if not (label and folder):
            continue
        if label != folder and not trusted:
            return False
        crossed = label != folder and label in dataset.classes and not label.isdecimal()
        first_met = label_of.setdefault(folder, label), folder_of.setdefault(label, folder)
        if crossed or first_met != (label, folder):
            if options.label_column is not None:
                return False
            listing, roles = first.listing, first.roles
            by_table = [] if roles.one_hot else columns.label_remedies([listing.table.name(roles.labels[0])])
            raise AmbiguousDataError(
                f'{source} is in the folder "{folder}", but {listing.node.name} lists it as "{label}".',
                [*by_table, folders_remedy(roles)],
            )
    return trusted or bool(folder_of) or len(dataset.classes) < 2


def _check_table_is_meant(
    dataset: Dataset, labels: list[str], trusted: bool, first: Source, options: ReadOptions
) -> None:
    """Beside good class folders, several labels that name none of them may be mere remarks."""
    names = label_names(sorted(set(labels)))
    asked_for = options.multi_label or options.label_column is not None
    if trusted and not asked_for and set(names).isdisjoint(dataset.classes):
        raise AmbiguousDataError(
            f"{first.listing.node.source} gives the images other labels than their folders do: "
            f"{quoted(names[:6])}.",
            [MULTI_LABEL, folders_remedy(first.roles)],
        )


def _with_folder_names(labels: list[str], folders: list[str]) -> list[str]:
    """Each image's class folder, or else the one that its listed label stands for. 7 is the folder 00007."""
    pairs = list(zip(labels, folders, strict=True))
    names = {folder.lstrip("0") or "0": folder for folder in set(folders) if folder.isdecimal()}
    names |= {label: folder for label, folder in pairs if label and folder}
    return [folder or names.get(label, label) for label, folder in pairs]


def _listed_twice(image: str, labels: list[str], listings: list[Listing]) -> AmbiguousDataError:
    names = [listing.node.name for listing in listings]
    # Each way of labelling may have a table for each part.
    globs = [re.sub("trainval|train|test|val", "*", literal(name)) for name in names]
    if len(set(globs)) < 2:
        globs = [literal(name) for name in dict.fromkeys(names)]
    return AmbiguousDataError(
        f"{image} has several labels in {' and '.join(names)}: {quoted(labels)}. Keep one.",
        [*(Remedy(f"ignore {glob}", ["--exclude", glob]) for glob in globs), MULTI_LABEL],
    )
