"""WebDataset, in which the files of a sample share a name: `7.jpg`, `7.cls`, `7.json`."""

import json
import re
from collections import defaultdict
from dataclasses import replace

from tellapart.core.dataset import Dataset, Skipped
from tellapart.formats.ambiguity import AmbiguousDataError, Remedy
from tellapart.formats.building import build
from tellapart.formats.class_names import minus_one_as_none
from tellapart.formats.folders.walking import Contents, Found
from tellapart.formats.labels import quoted
from tellapart.formats.options import ReadOptions
from tellapart.formats.storage.nodes import Member, Node, reasons
from tellapart.formats.storage.stores import OnDemand
from tellapart.formats.tables.annotations import annotate, find_roles
from tellapart.formats.tables.columns import label_columns
from tellapart.formats.tables.table import Record, from_records
from tellapart.formats.text import decode_text

Samples = dict[tuple[str, ...], dict[str, Node]]  # for each sample, its files by field, such as "jpg"

_TEXT_SUFFIXES = (".cls", ".txt", ".text", ".label", ".class", ".json")
_NAME_AND_FIELD = re.compile(r"(.+?)\.((?:[a-zA-Z_]+\.)?[^.]+)")  # the name may have numbers after dots


def read_samples(top: Node, contents: Contents, options: ReadOptions) -> Dataset | None:
    """None unless the images have .cls files, or this is an archive of nothing but samples."""
    text_files = [found for found, _ in contents.others if found.node.name.endswith(_TEXT_SUFFIXES)]
    if not text_files or options.by_folder or options.patterns:
        return None
    texts, images = _by_sample(text_files), _by_sample(contents.images)
    described = [node for key in images for node in texts.get(key, {}).values()]
    if not any(node.name.endswith(".cls") for node in described):
        is_flat_archive = isinstance(top, Member) and len({key[:-1] for key in images}) == 1
        if not is_flat_archive or len(described) < len(contents.others):
            return None

    options.refuse(["shape", "transpose"], top.source, "it holds image files")
    chosen = {key: _image_of(files, options) for key, files in images.items()}
    nodes = list(chosen.values())
    dataset = build(top, "WebDataset", OnDemand(nodes), sources=[node.source for node in nodes])
    if options.purpose != "predict":
        dataset = _annotated(dataset, [_fields(texts.get(key, {}), options) for key in chosen], top, options)

    used = {*nodes, *described}
    everything = [*contents.images, *(found for found, _ in contents.others)]
    unused = [found.node.source for found in everything if found.node not in used]
    skipped = [Skipped(source, "not a sample's image or label") for source in unused]
    return replace(dataset, skipped=(*contents.skipped, *skipped))


def _by_sample(files: list[Found]) -> Samples:
    samples: Samples = defaultdict(dict)
    for node, folders in files:
        match = _NAME_AND_FIELD.fullmatch(node.name)
        name, field = match.groups() if match else (node.name, "")
        samples[(*folders, name)][field] = node
    return samples


def _image_of(files: dict[str, Node], options: ReadOptions) -> Node:
    """The image that `--images` names; else the only one, or `7.jpg` beside `7.mask.png`."""
    if options.images is not None:
        fields = [field for field in files if field == str(options.images)]
    else:
        fields = [field for field in files if "." not in field] or list(files)
    if len(fields) == 1:
        return files[fields[0]]
    remedies = [Remedy(f"read each sample's {field}", ["--images", field]) for field in list(files)[:4]]
    sources = ", ".join(node.source for node in list(files.values())[:4])
    raise AmbiguousDataError(
        f"It is unclear which image of a WebDataset sample to read: {sources}.", remedies
    )


def _fields(files: dict[str, Node], options: ReadOptions) -> Record:
    """A sample's text files by their field, and the plain values of its JSON by their keys."""
    fields: Record = {}
    for field, node in files.items():
        with reasons(node.source):
            text = decode_text(node.read(), options.encoding, node.source).strip()
            value = json.loads(text) if field.endswith("json") else text
        named = value if isinstance(value, dict) else {field: value}
        fields |= {name: each for name, each in named.items() if not isinstance(each, dict | list)}
    return fields


def _annotated(dataset: Dataset, rows: list[Record], top: Node, options: ReadOptions) -> Dataset:
    table = from_records(top.source, rows, dataset.sources.__getitem__)
    # Other fields are mostly captions and facts about the file, so none is taken for the labels unasked.
    classes = [column for column, name in enumerate(table.header) if name.endswith("cls")]
    roles = find_roles(table, range(len(table.header)), options, classes or label_columns(table.header))
    if not roles.labels and options.label_column is None:
        note = f"The samples' fields are {quoted(table.header)}. --label-column takes labels from one."
        dataset = replace(dataset, notes=(note,))
    return minus_one_as_none(annotate(dataset, table, roles, top, options))
