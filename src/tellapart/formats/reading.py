"""From a path to a `Dataset`."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset
from tellapart.core.errors import DataError
from tellapart.formats.building import build, stem, without_excluded
from tellapart.formats.class_names import name_classes
from tellapart.formats.groups import settle_groups
from tellapart.formats.label_sets import has_several, label_set_notes, with_multi_hot
from tellapart.formats.labels import label_names, lookalike_notes
from tellapart.formats.options import COLUMN_OPTIONS, DEFAULTS, ReadOptions
from tellapart.formats.registry import IMAGE, TEXT, UNREAD, Format, head_of, recognise
from tellapart.formats.storage.nodes import DiskNode, Node, reasons
from tellapart.formats.storage.stores import OnDemand
from tellapart.imaging.signatures import IMAGE_SUFFIXES, SIGNATURE_BYTES, is_web_page
from tellapart.imaging.unread_files import unread_kind

_KNOWN = (
    "images, DICOM, class folders, zip, tar, WebDataset, label lists, CSV, xlsx, JSON, Parquet, IDX, "
    "TFRecord, npz, HDF5, MATLAB and CIFAR's binary batches"
)


def read(data: str | Path, options: ReadOptions = DEFAULTS) -> Dataset:
    """Index a file or a folder in any supported format. Its images are decoded later."""
    path = os.fspath(data)
    if path and not os.path.lexists(path):
        path = os.path.expanduser(path)  # noqa: PTH111 (pathlib raises on an unknown user)
    if not os.path.lexists(path):
        raise DataError(f"There is no file or folder named {path or repr(path)}. Check the path.")
    dataset = read_node(DiskNode(str(Path(path))), options)
    if UNLABELLED in dataset.labels and not options.multi_label and has_several(dataset.classes):
        # A shard in which no image has several labels took those that have none for unlabelled.
        dataset = read_node(DiskNode(str(Path(path))), options.expecting(label_names(dataset.classes)))
    if not len(dataset):
        cause = "".join(f" {entry.source}: {entry.reason}." for entry in dataset.skipped[:1])
        raise DataError(f"{path} holds no images.{cause} tellapart reads {_KNOWN}.")
    if options.purpose == "predict":
        return replace(dataset, parts=np.zeros_like(dataset.parts))
    if not dataset.classes:
        options.refuse(["classes"], path, "it has no labels")
    if not dataset.parts.any():
        options.refuse(["split_values"], path, "nothing in it is held out")
    dataset = without_excluded(dataset)
    if not len(dataset):
        raise DataError(f"Every image in {path} is marked as excluded. Mark some as train.")
    if (dataset.parts == dataset.parts[0]).all():  # a part that stands alone is simply the data
        dataset = replace(dataset, parts=np.zeros_like(dataset.parts))
    dataset = settle_groups(name_classes(dataset, None, options), options, path)
    dataset = with_multi_hot(dataset, options, path)
    notes = (*dataset.notes, *label_set_notes(dataset), *lookalike_notes(dataset.classes))
    return replace(dataset, notes=notes)


def read_node(node: Node, options: ReadOptions) -> Dataset:
    if node.is_folder:
        from tellapart.formats.folders.reading import read_folder

        return name_classes(read_folder(node, options, read_node), node, options)
    with reasons(node.source):
        head = head_of(node)
    format = _format_of(node, head)
    if format is None or format is UNREAD:
        raise DataError(_unknown(node.source, head))
    if not (unpack := format.function("unpack")):
        return name_classes(_read_file(node, format, options), node, options)
    if not isinstance(node, DiskNode):
        raise DataError(f"{node.source} is an archive inside an archive. Unpack the outer one first.")
    top, notes = unpack(node, options)
    dataset = read_node(top, options)
    packed = f"{dataset.format} in a {format.name} file"
    return replace(dataset, name=stem(node), format=packed, notes=(*notes, *dataset.notes))


def _read_file(node: Node, format: Format, options: ReadOptions) -> Dataset:
    options.refuse(["pattern", "by_folder"], node.source, "it is no folder or archive")
    if not format.function("list_table"):
        options.refuse(["exclude"], node.source, "it names no files")
    if format is IMAGE:
        options.refuse([*COLUMN_OPTIONS, "images", "shape", "transpose"], node.source, "it is one image")
        return build(node, "image", OnDemand([node]), sources=[node.source])
    return format.function("read")(node, options)


def is_image_file(path: str | Path) -> bool:
    """True as well for a broken file with an image's suffix, which is then skipped and named."""
    node = DiskNode(os.fspath(path))
    try:
        return not node.is_folder and _format_of(node, node.read(SIGNATURE_BYTES)) is IMAGE
    except DataError:
        return os.path.lexists(path) and node.name.lower().endswith(IMAGE_SUFFIXES)


def _format_of(node: Node, head: bytes) -> Format | None:
    format = recognise(head)
    return IMAGE if format in (None, TEXT) and node.name.lower().endswith(IMAGE_SUFFIXES) else format


def _unknown(source: str, head: bytes) -> str:
    if not head:
        return f"{source} is empty. Copy or download it again."
    if kind := unread_kind(head):
        return f"{source} is {kind}."
    if is_web_page(head):
        return f"{source} is a web page, not data. A download failed or needed a login; fetch it again."
    if ".tfrec" in source.lower():
        return f"{source}: record 1, at offset 0, has a wrong checksum. Copy or download the file again."
    return f"{source} is not in a known format, or its start is damaged. tellapart reads {_KNOWN}."
