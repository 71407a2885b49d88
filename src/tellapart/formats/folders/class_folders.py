"""The labels, parts and groups that the paths of a folder's images give."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tellapart.core.dataset import Dataset, Skipped
from tellapart.core.errors import DataError
from tellapart.formats.ambiguity import BY_FOLDER, AmbiguousDataError
from tellapart.formats.building import build, label_texts, relabel
from tellapart.formats.folders.companions import companions_among, names_companions
from tellapart.formats.folders.doubts import doubt_folders
from tellapart.formats.folders.folder_roles import HOLDER_FOLDERS, Place, interpret, parts_in_paths
from tellapart.formats.folders.patterns import Fields, Pattern, match_paths
from tellapart.formats.folders.walking import Found
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import Node
from tellapart.formats.storage.stores import OnDemand
from tellapart.formats.tables.split_columns import read_parts
from tellapart.formats.tables.table import Table
from tellapart.formats.text import mend_names

_TEACHABLE_MACHINE = "-!-"  # in its projects, this stands between the class and a number


class Chosen(NamedTuple):
    images: list[Found]
    fields: list[Fields]  # of each image; empty without a pattern
    skipped: list[Skipped]
    notes: list[str]


def choose_images(top: Node, images: list[Found], options: ReadOptions) -> Chosen:
    """The images that fit the pattern, if there is one, and are no masks or other companions."""
    skipped: list[Skipped] = []
    notes = []

    def leave_out(unwanted: Sequence[Found], reason: str) -> None:
        if unwanted:
            skipped.extend(Skipped(image.node.source, reason) for image in unwanted)
            notes.append(f"Left out {len(unwanted):,} images, such as {unwanted[0].path}: {reason}.")

    asks_for_companions = names_companions(re.sub(r"\{\w+\}", "", " ".join(options.patterns)))
    if not asks_for_companions and (companions := companions_among(images)):
        leave_out([image for image in images if image in companions], "a mask or other companion of an image")
        images = [image for image in images if image not in companions]
    patterns = options.patterns
    if not patterns and images and all(_TEACHABLE_MACHINE in image.node.name for image in images):
        patterns = [f"**/{{label}}{_TEACHABLE_MACHINE}*"]
    if not patterns:
        return Chosen(images, [], skipped, notes)
    paths = [image.path for image in images]
    mended = mend_names(paths, options.encoding, f"A name in {top.source}")
    compiled = list(map(Pattern, patterns))
    matches = match_paths(compiled, [mended.get(path, path) for path in paths], top.name)
    if options.shared and not any(matches):
        return Chosen(images, [], skipped, notes)
    if unused := [pattern.text for pattern in compiled if not (pattern.has_matched or options.shared)]:
        found = f"Its paths are like {paths[len(paths) // 2]}" if paths else "It holds no image files"
        raise DataError(f"--pattern {unused[0]} fits no image in {top.source}. {found}.")
    unmatched = [image for image, match in zip(images, matches, strict=True) if not match]
    leave_out(unmatched, "no match for --pattern")
    images = [image for image, match in zip(images, matches, strict=True) if match]
    return Chosen(images, list(filter(None, matches)), skipped, notes)


def from_paths(top: Node, chosen: Chosen, options: ReadOptions) -> tuple[Dataset, AmbiguousDataError | None]:
    """The dataset; and if its classes are in doubt, the refusal to raise unless a table gives others."""
    images, fields = chosen.images, chosen.fields
    dataset = build(
        top,
        "loose images",
        OnDemand([image.node for image in images]),
        sources=[image.node.source for image in images],
        group_names={"{group}": [each.group for each in fields]} if fields else {},
    )
    if options.purpose == "predict" or not images:
        return dataset, None
    labels, doubt = [each.label for each in fields], None
    if any(labels):
        dataset = replace(relabel(dataset, labels, top.source), format="images labelled by their paths")
    else:
        if fields:  # a folder that names a group or a part is no class
            images = [
                Found(node, tuple(folder for folder in way if folder not in taken))
                for (node, way), taken in zip(images, fields, strict=True)
            ]
        dataset, doubt = _by_folders(dataset, top, images, options)
    if any(splits := [each.split for each in fields]):
        table = Table(top.source, ["{split}"], lambda column: splits, dataset.sources.__getitem__)
        dataset = replace(dataset, parts=read_parts(table, [0], label_texts(dataset), options))
    elif any(labels):
        dataset = replace(dataset, parts=parts_in_paths([image.folders for image in images], labels))
    return dataset, doubt


def _by_folders(
    dataset: Dataset, top: Node, images: Sequence[Found], options: ReadOptions
) -> tuple[Dataset, AmbiguousDataError | None]:
    places, notes = interpret(dict.fromkeys(image.folders for image in images))
    names = {label for label, _ in places.values() if label}
    if len(names) == 1 and min(names).lower() in HOLDER_FOLDERS:
        places, notes = {way: Place("", part) for way, (_, part) in places.items()}, []
    mended = mend_names(names, options.encoding, f"A folder name in {top.source}")
    found = [places[image.folders] for image in images]
    dataset = relabel(dataset, [mended.get(label, label) for label, _ in found], top.source)
    dataset = replace(
        dataset,
        format="class folders" if dataset.classes else dataset.format,
        parts=np.array([part for _, part in found], np.uint8),
        notes=tuple(notes),
    )
    doubt = None if options.by_folder else doubt_folders(top.source, images, places)
    if doubt and options.patterns:  # a further pattern would come too late
        cause = f"{doubt.cause} Put {{label}} in the pattern, where the class is."
        doubt = AmbiguousDataError(cause, [BY_FOLDER])
    return dataset, doubt
