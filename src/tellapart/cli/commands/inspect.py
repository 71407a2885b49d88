import sys
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tellapart.cli.findings import copy_sections, suspect_lines
from tellapart.cli.output import SKIPPED_SHOWN, Json, printable, say, show, show_json, skipped_lines
from tellapart.cli.progress import progress
from tellapart.cli.reading import with_read_options
from tellapart.core.events import Note

if TYPE_CHECKING:
    from tellapart.formats import ReadOptions
    from tellapart.workflows.inspect import Inspection

_CLASSES_SHOWN = 120
_SIZES_SHOWN = 3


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
    options: "ReadOptions",
) -> None:
    """Show what was read, and what is wrong with it."""
    from tellapart.workflows import inspect as workflow

    def preview(found: "Inspection") -> None:
        if not json:
            listener(Note(""))  # takes the progress bar off the line
            skipped = skipped_lines(found.skipped, 5 * SKIPPED_SHOWN)
            sections = [_overview(found), _class_table(found), skipped, *copy_sections(found)]
            show(*sections[0])
            for lines in filter(None, sections[1:]):
                show("", *lines)
            sys.stdout.flush()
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


def _overview(found: "Inspection") -> list[str]:
    parts = ", ".join(f"{count:,} {name}" for name, count in found.parts.items())
    return [
        f"Format   {found.format}",
        f"Images   {found.images:,}" + f" ({parts})" * (len(found.parts) > 1),
        f"Classes  {len(found.classes):,}"
        + f"; {found.unlabelled:,} without a label" * bool(found.unlabelled),
        f"Sizes    {_sizes(found)}",
    ]


def _sizes(found: "Inspection") -> str:
    sizes = found.sizes
    if len(sizes) > _SIZES_SHOWN:
        least, most = (pick(sizes, key=lambda size: size.width * size.height) for pick in (min, max))
        grey = sum(size.images for size in sizes if size.channels == 1)
        kinds = "RGB" if not grey else "grey" if grey == found.images else f"{grey:,} grey, the rest RGB"
        span = f"from {least.width}x{least.height} to {most.width}x{most.height}"
        return f"{len(sizes):,} different, {span}; {kinds}"
    return ", ".join(
        f"{size.width}x{size.height} {'RGB' if size.channels == 3 else 'grey'}"
        + f" ({size.images:,})" * (len(sizes) > 1)
        for size in sizes
    )


def _class_table(found: "Inspection") -> list[str]:
    if not found.classes:
        return []
    columns = found.classes_by_part if len(found.parts) > 1 else {"images": found.classes}
    names = list(found.classes)[:_CLASSES_SHOWN]
    rows = [
        ["class", *columns],
        *([printable(name), *(f"{each.get(name, 0):,}" for each in columns.values())] for name in names),
    ]
    width = min(40, max(_width(row[0]) for row in rows))
    lines = [
        name + " " * (width - _width(name)) + "".join(f"{cell:>12}" for cell in cells)
        for name, *cells in rows
    ]
    more = len(found.classes) - len(names)
    return lines + [f"and {more:,} more; --json counts them all"] * bool(more)


def _width(text: str) -> int:
    """A Chinese character fills two of a terminal's cells."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
