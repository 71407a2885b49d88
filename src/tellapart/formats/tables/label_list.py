"""A table that names image files."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tellapart.core.dataset import Dataset, Skipped
from tellapart.core.errors import DataError
from tellapart.formats.ambiguity import MULTI_LABEL, AmbiguousDataError, Remedy
from tellapart.formats.building import build, label_texts, relabel, select, stem
from tellapart.formats.folders.companions import companions_among, is_companion_folder
from tellapart.formats.folders.folder_roles import parts_in_paths
from tellapart.formats.folders.patterns import Exclusions
from tellapart.formats.folders.walking import Found, images_folder, walk
from tellapart.formats.label_sets import has_several
from tellapart.formats.labels import joined, names_in, quoted
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import DiskNode, Node
from tellapart.formats.storage.stores import OnDemand
from tellapart.formats.tables import columns
from tellapart.formats.tables.annotations import Roles, annotate, describe_labels, find_roles
from tellapart.formats.tables.file_finding import FileFinder
from tellapart.formats.tables.table import Table
from tellapart.formats.tables.text_rows import SAMPLE_ROWS, is_image_name

_DEEPEST = 8  # a list may lie in a home folder, which is too much to search through
_FEWEST_TAGGED, _TAGGED_SHARE = 3, 0.05  # of images with several labels, for those to be no slips
_MOST_BESIDE = 50  # folders beside the list's own, of which a refusal may suggest one


class Listing(NamedTuple):
    node: Node
    table: Table
    column: int  # of the files' names
    files: list[Node | None]  # for each row; None where there is no such file
    left_out: Collection[int] = ()  # rows whose files exist, but are not wanted

    @property
    def free(self) -> list[int]:
        return [column for column in range(len(self.table.header)) if column != self.column]


def read_list(node: Node, table: Table, options: ReadOptions) -> Dataset:
    options.refuse(["shape", "transpose"], node.source, "it names image files")
    home = node.parent if options.images is None else images_folder(node, options)
    exclusions = Exclusions(options)
    finder = FileFinder(lambda: _images_below(home, exclusions), options.encoding)
    listing = find_listed_files(node, table, home, finder, options)
    if listing is None:
        raise _nothing_found(node, table, options)
    roles = find_roles(listing.table, listing.free, options)
    dataset = listed_dataset(listing, roles, options)
    if options.multi_label or has_several(dataset.classes):
        dataset = _with_one_row_each(dataset, node)
    else:
        _check_one_row_each(dataset, node)
    below = (each.removeprefix(home.source + os.sep) for each in dataset.sources)
    paths = [path.removeprefix(home.source + ":").replace(os.sep, "/") for path in below]
    if options.exclusions:
        kept = np.flatnonzero([not exclusions.cover(path) for path in paths])
        dataset, paths = select(dataset, kept), [paths[row] for row in kept]
    if not roles.splits and options.split_column is None and options.purpose != "predict":
        ways = [tuple(path.split("/")[:-1]) for path in paths]
        dataset = replace(dataset, parts=parts_in_paths(ways, label_texts(dataset)))
    return replace(dataset, notes=(*dataset.notes, *exclusions.notes(node.source)))


def find_listed_files(
    node: Node, table: Table, home: Node, finder: FileFinder, options: ReadOptions
) -> Listing | None:
    """None if no column of the table names files that exist."""
    for each in filter(None, (_with_labels_apart(table, home), table)):

        def hints(row: int, table: Table = each) -> list[str]:
            return [stem(node), *(table.cells(column)[row] for column in range(len(table.header)))]

        listings = []
        for column in _name_columns(each, options):
            files = finder.find(each.cells(column), home, hints)
            if all(files):
                return Listing(node, each, column, files)
            if any(files):
                listings.append(Listing(node, each, column, files))
        if listings:
            return max(listings, key=lambda listing: sum(map(bool, listing.files)))
    return None


def listed_dataset(listing: Listing, roles: Roles, options: ReadOptions) -> Dataset:
    """The listed images that exist. The others are named as skipped."""
    node, table, column, files, left_out = listing
    names = table.cells(column)
    had_choice = len(listing.free) > 1 and roles.labels
    dataset = build(
        node,
        "label list",
        OnDemand([file or b"" for file in files]),
        sources=[file.source if file else "" for file in files],
        skipped=[
            Skipped(names[row], f"no such file ({table.place(row)})")
            for row, file in enumerate(files)
            if not file and row not in left_out
        ],
        notes=[f"{node.name}: {describe_labels(table, roles)}."] if had_choice else [],
    )
    dataset = annotate(dataset, table, roles, node, options)
    _check_labels_are_no_files(dataset, table)
    return dataset if all(files) else select(dataset, np.flatnonzero([file is not None for file in files]))


def _name_columns(table: Table, options: ReadOptions) -> list[int]:
    """The columns that may name the files, the likeliest first."""
    width, named = len(table.header), columns.file_columns(table.header)
    chosen = columns.find_column(options.label_column, table.header)
    others = [column for column in range(width) if column not in named]
    ordered = named + sorted(others, key=lambda column: column == chosen)
    samples = {column: [cell for cell in table.cells(column)[:SAMPLE_ROWS] if cell] for column in ordered}
    with_suffix = [column for column, cells in samples.items() if any(map(is_image_name, cells))]
    if with_suffix:
        return with_suffix
    if not any(table.header):
        return [column for column in ordered[:2] if 2 * len(set(samples[column])) > len(samples[column])]
    taken = [*columns.label_columns(table.header), chosen]
    free = [each for each in others if each not in taken]
    unique = [each for each in free if 0 < len(samples[each]) == len(set(samples[each]))]
    # Row numbers and measurements come last, since they may match numbered files by chance.
    return named + sorted(unique, key=lambda column: not columns.may_hold_labels(table.header[column]))


def _with_labels_apart(table: Table, home: Node) -> Table | None:
    """A list whose only column is names with a space in them, read again as `label file`."""
    names = table.cells(0)
    if len(table.header) > 1 or home.find(names[0]):
        return None
    halves = [name.split(None, 1) for name in names]
    if any(len(pair) != 2 for pair in halves):
        return None
    return table._replace(header=["", ""], cells=list(zip(*halves, strict=True)).__getitem__)


def _images_below(home: Node, exclusions: Exclusions) -> Sequence[Found]:
    """Those that a name may stand for, if it is no path. Masks are not among them."""
    images = walk(home, _DEEPEST, exclusions.cover).images
    masks = companions_among(images)
    if all(any(map(is_companion_folder, image.folders)) for image in images):
        return []
    return [image for image in images if image not in masks]


def _nothing_found(node: Node, table: Table, options: ReadOptions) -> DataError:
    column = next(iter(_name_columns(table, options)), 0)
    name = table.cells(column)[0][:80]
    place = f"in {options.images}" if options.images else "beside it or in a folder below"
    start = f"None of the files that {node.source} lists is {place}"
    if not is_image_name(name):
        start = f"{node.source} is no table of pixels, and none of its cells names an image {place}"
    cause = f'{start}, such as "{name}" ({table.place(0)}).'
    if isinstance(node, DiskNode) and options.images is None:
        with suppress(DataError):
            beside = DiskNode(os.path.normpath(f"{node.parent.source}/..")).children()
            for folder in [each for each in beside if each.is_folder][:_MOST_BESIDE]:
                holds_it = any(folder.find(name + suffix) for suffix in ("", ".jpg", ".jpeg", ".png"))
                if holds_it and not is_companion_folder(folder.name):
                    remedy = Remedy(f"look in {folder.name}/", ["--images", folder.source])
                    return AmbiguousDataError(cause, [remedy])
    return DataError(f"{cause} Give the images' folder with --images.")


def _check_one_row_each(dataset: Dataset, node: Node) -> None:
    """A few files that are listed with two labels are slips, which `inspect` shows. Many are tags."""
    labelled = {pair for pair in zip(dataset.sources, label_texts(dataset), strict=True) if pair[1]}
    counts = Counter(source for source, _ in labelled)
    several = sorted(source for source, count in counts.items() if count > 1)
    if len(several) >= max(_FEWEST_TAGGED, _TAGGED_SHARE * len(counts)):
        labels = sorted(label for source, label in labelled if source == several[0])
        raise AmbiguousDataError(
            f"{node.source} gives several labels to {len(several):,} images, such as {quoted(labels[:6])} to "
            f"{several[0]}. If each image has one class, keep one row for each.",
            [MULTI_LABEL],
        )


def _with_one_row_each(dataset: Dataset, node: Node) -> Dataset:
    """A file that is listed several times in one part has the labels of all those rows."""
    labels = label_texts(dataset)
    firsts: dict[tuple[str, int], int] = {}
    for row, key in enumerate(zip(dataset.sources, dataset.parts.tolist(), strict=True)):
        first = firsts.setdefault(key, row)
        if first != row and labels[row]:
            labels[first] = joined(names_in(labels[first]) + names_in(labels[row]))
    if len(firsts) == len(dataset):
        return dataset
    return select(relabel(dataset, labels, node.source), np.fromiter(firsts.values(), np.intp))


def _check_labels_are_no_files(dataset: Dataset, table: Table) -> None:
    """A name that holds the delimiter spills into the column of labels."""
    odd = [label for label, name in enumerate(dataset.classes) if is_image_name(name)]
    if 0 < len(odd) < len(dataset.classes):  # a whole column of names is meant
        row = int(np.isin(dataset.labels, odd).argmax())
        raise DataError(
            f'{table.place(row)}: the label "{dataset.classes[dataset.labels[row]]}" looks like the end of '
            "a file's name. Put quotes around a name that holds the delimiter."
        )
