import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tellapart.cli.findings import copy_sections, suspect_lines
from tellapart.cli.output import Json, padded, printable, say, show, show_json, skipped_lines, width
from tellapart.cli.progress import progress
from tellapart.cli.reading import with_read_options
from tellapart.core.events import Note

if TYPE_CHECKING:
    from tellapart.formats import ReadOptions
    from tellapart.workflows.inspect import Inspection

_CLASSES_SHOWN = 120
_SIZES_SHOWN = 3
_SKIPPED_SHOWN = 50
_MOST_NAME_WIDTH = 40
_COUNT_WIDTH = 12


@with_read_options
def inspect(
    data: Annotated[str, typer.Argument(metavar="DATA", help="Images in any supported format.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="SHEET.png", help="Draw a contact sheet.")
    ] = None,
    suspects: Annotated[
        bool, typer.Option("--suspects/--no-suspects", help="Look for wrong labels, which takes training.")
    ] = True,
    json: Json = False,
    *,
    options: ReadOptions,
) -> None:
    """Show what was read, and what is wrong with it."""
    from tellapart.workflows import inspect as workflow

    def preview(found: Inspection) -> None:
        if not json:
            listener(Note(""))  # takes the progress bar off the line
            _show_findings(found)
        if output:
            say(f"Wrote the contact sheet to {output}.")

    with progress() as listener:
        found = workflow.inspect(
            data, sheet=output, suspects=suspects, preview=preview, listener=listener, **vars(options)
        )
    if json:
        show_json(found)
    elif found.label_check:
        show("", *suspect_lines(found.suspects, found.label_check))


def _show_findings(found: Inspection) -> None:
    show(*_overview(found))
    skipped = skipped_lines(found.skipped, _SKIPPED_SHOWN)
    for section in (_class_table(found), skipped, *copy_sections(found)):
        if section:
            show("", *section)
    sys.stdout.flush()


def _overview(found: Inspection) -> list[str]:
    images = f"{found.images:,}"
    if len(found.parts) > 1:
        parts = ", ".join(f"{count:,} {name}" for name, count in found.parts.items())
        images += f" ({parts})"
    classes = f"{len(found.classes):,}"
    if found.labels_per_image:
        none, _, *several = found.labels_per_image
        classes += f"; {sum(several):,} images have several, and {none:,} have none"
    if found.unlabelled:
        classes += f"; {found.unlabelled:,} {'unlabelled' if found.labels_per_image else 'without a label'}"
    sizes = _size_range(found) if len(found.sizes) > _SIZES_SHOWN else _size_list(found)
    return [f"Format   {found.format}", f"Images   {images}", f"Classes  {classes}", f"Sizes    {sizes}"]


def _size_list(found: Inspection) -> str:
    entries = []
    for size in found.sizes:
        colour = "RGB" if size.channels == 3 else "grey"
        entry = f"{size.width}x{size.height} {colour}"
        if len(found.sizes) > 1:
            entry += f" ({size.images:,})"
        entries.append(entry)
    return ", ".join(entries)


def _size_range(found: Inspection) -> str:
    least = min(found.sizes, key=lambda size: size.width * size.height)
    most = max(found.sizes, key=lambda size: size.width * size.height)
    grey = sum(size.images for size in found.sizes if size.channels == 1)
    if grey == 0:
        colours = "RGB"
    elif grey == found.images:
        colours = "grey"
    else:
        colours = f"{grey:,} grey, the rest RGB"
    span = f"from {least.width}x{least.height} to {most.width}x{most.height}"
    return f"{len(found.sizes):,} different, {span}; {colours}"


def _class_table(found: Inspection) -> list[str]:
    if not found.classes:
        return []
    columns = found.classes_by_part if len(found.parts) > 1 else {"images": found.classes}
    rows = [["class", *columns]]
    for name in list(found.classes)[:_CLASSES_SHOWN]:
        counts = [f"{column.get(name, 0):,}" for column in columns.values()]
        rows.append([printable(name), *counts])

    name_width = min(_MOST_NAME_WIDTH, max(width(row[0]) for row in rows))
    lines = []
    for name, *cells in rows:
        lines.append(padded(name, name_width) + "".join(cell.rjust(_COUNT_WIDTH) for cell in cells))
    if len(found.classes) > _CLASSES_SHOWN:
        lines.append(f"and {len(found.classes) - _CLASSES_SHOWN:,} more; --json counts them all")
    return lines
