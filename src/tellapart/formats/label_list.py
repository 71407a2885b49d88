"""A list of image files and their labels."""

from collections.abc import Sequence

from tellapart.core.dataset import Dataset, Part, Skipped
from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_RECORD_BYTES
from tellapart.formats.building import build
from tellapart.formats.list_paths import resolve
from tellapart.formats.list_rows import Row, is_image_name, parse_list
from tellapart.formats.nodes import Node
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import part_named
from tellapart.formats.storage import OnDemand, Store
from tellapart.formats.text import decode_text
from tellapart.formats.walking import Found


def read_list(
    node: Node, store: Store, options: ReadOptions, known: Sequence[Found] | None = None
) -> Dataset:
    where = node.source
    if store.size > MAX_RECORD_BYTES:
        raise DataError(
            f"{where} is no table of pixels, and over the limit of {MAX_RECORD_BYTES >> 20} MB for a list."
        )
    rows, parts, note = parse_list(
        decode_text(store.read(0, store.size), options.encoding, where), where, options
    )
    files, folder = resolve([row.name for row in rows], node, options, known)
    if not any(files):
        raise DataError(_nothing_found(where, rows[0], options))
    parts = parts or _parts_in_paths(rows)
    kept = [(place, file) for place, file in enumerate(files) if file]
    missing = [row for row, file in zip(rows, files, strict=True) if not file]
    remarks = [remark for remark in (note, folder and f"the images are in {folder}/") if remark]
    return build(
        node,
        "label list",
        OnDemand([file for _, file in kept]),
        [rows[place].label for place, _ in kept],
        sources=[file.source for _, file in kept],
        parts=[parts[place] for place, _ in kept] if parts else None,
        skipped=[Skipped(row.name, f"no such file (line {row.line} of {where})") for row in missing],
        notes=[f"{node.name}: {'; '.join(remarks)}."] if remarks else [],
    )


def _nothing_found(where: str, first: Row, options: ReadOptions) -> str:
    place = f"in {options.images}" if options.images else "beside it or in a folder below"
    if is_image_name(first.name):
        return (
            f"None of the files that {where} lists, such as {first.name} on line {first.line}, is {place}. "
            "Give their folder with --images."
        )
    return (
        f"{where} is neither a table of pixels nor a list of images: line {first.line} starts "
        f'"{first.name[:40]}", and no such image is {place}. '
        "If it is a list, give the images' folder with --images."
    )


def _parts_in_paths(rows: Sequence[Row]) -> list[Part] | None:
    """The parts, if every path leads through a folder such as train/ that is not simply its class."""
    ways = [(tuple(row.name.replace("\\", "/").split("/")[:-1]), row.label) for row in rows]
    found = {}
    for way, label in set(ways):
        steps = way[:-1] if way[-1:] == (label,) else way
        named = [part for step in steps if (part := part_named(step)) is not None]
        if not named:
            return None
        found[way, label] = named[-1]
    return [found[way] for way in ways] if len(set(found.values())) > 1 else None
