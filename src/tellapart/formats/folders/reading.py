"""A folder or an archive: does it hold images, images with tables about them, or data files?"""

from dataclasses import replace
from pathlib import Path

from tellapart.core.dataset import Dataset, Skipped
from tellapart.formats.building import relabel
from tellapart.formats.class_names import side_file
from tellapart.formats.folders.class_folders import choose_images, from_paths
from tellapart.formats.folders.data_files import Reader, read_data_files
from tellapart.formats.folders.patterns import Exclusions
from tellapart.formats.folders.walking import Contents, images_folder, walk
from tellapart.formats.options import COLUMN_OPTIONS, ReadOptions
from tellapart.formats.registry import UNREAD, head_of
from tellapart.formats.storage.nodes import Node
from tellapart.imaging.unread_files import unread_kind


def read_folder(top: Node, options: ReadOptions, read_file: Reader) -> Dataset:
    exclusions = Exclusions(options)
    contents = walk(top, leave_out=exclusions.cover if options.exclusions else None)
    if contents.images and contents.others:
        from tellapart.formats.records.webdataset import read_samples

        if (samples := read_samples(top, contents, options)) is not None:
            return replace(samples, notes=(*exclusions.notes(top.source), *samples.notes))
    others = [found.node for found, _ in contents.others]
    in_class_folders = len({image.folders for image in contents.images if image.folders}) > 1
    data_files = None
    images_lie_elsewhere = not options.shared and options.images is not None and Path(options.images).exists()
    if others and not (options.patterns or options.by_folder or in_class_folders or images_lie_elsewhere):
        data_files = read_data_files(top, contents, replace(options, exclude=None), read_file)
    if data_files:
        dataset, used = data_files
        others += [found.node for found in contents.images]
        reason = f"not part of the {dataset.format} data"
    else:
        dataset, used = _read_images(top, contents, exclusions, options)
        reason = "not an image"
    read = {node.source for node in used}
    named = {each.node: unread_kind(head_of(each.node)) for each, kind in contents.others if kind is UNREAD}
    unused = [Skipped(each.source, named.get(each) or reason) for each in others if each.source not in read]
    skipped = (*dataset.skipped, *contents.skipped, *unused)
    return replace(dataset, skipped=skipped, notes=(*exclusions.notes(top.source), *dataset.notes))


def _read_images(
    top: Node, contents: Contents, exclusions: Exclusions, options: ReadOptions
) -> tuple[Dataset, list[Node]]:
    """The dataset, and the tables that went into it."""
    home, images = None, contents.images
    if options.images is not None and not (options.shared and images):
        home = images_folder(top, options)
        images = walk(home, leave_out=exclusions.cover).images
    if images:
        options.refuse(["shape", "transpose"], top.source, "it holds image files")
    else:
        options.refuse(["by_folder"], top.source, "it holds no image files")
    chosen = choose_images(top, images, options)
    dataset, doubt = from_paths(top, chosen, options)
    if side_file(top) is not None:  # `convert` wrote these folders
        doubt = None
    used: list[Node] = []
    if images and contents.others and (not options.by_folder or options.asks_for_groups_or_parts):
        from tellapart.formats.folders.side_tables import find_tables
        from tellapart.formats.folders.table_merging import apply_tables

        listings = find_tables(contents.others, chosen.images, home, options)
        used = [listing.node for listing in listings]
        if listings and options.purpose != "predict":
            dataset, labelled = apply_tables(dataset, chosen.images, listings, doubt is not None, options)
            doubt = None if labelled else doubt
    if images and not used:
        options.refuse([*COLUMN_OPTIONS, "images"], top.source, "it has no table of its images")
    if not used and not any(fields.split for fields in chosen.fields):
        options.refuse(["split_values"], top.source, "it has no split column, and no {split} in a pattern")
    if doubt and options.purpose != "label":
        raise doubt
    if doubt:  # the images are about to be labelled anyway
        dataset = relabel(dataset, [""] * len(dataset), top.source)
    skipped = (*dataset.skipped, *chosen.skipped)
    return replace(dataset, skipped=skipped, notes=(*chosen.notes, *dataset.notes)), used
