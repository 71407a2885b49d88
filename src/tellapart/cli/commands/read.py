from pathlib import Path
from typing import Annotated

import typer

from tellapart.cli.output import Json, say, say_skipped, show_json, show_rows
from tellapart.cli.progress import progress
from tellapart.core.errors import DataError


def read(
    images: Annotated[
        list[str], typer.Argument(metavar="IMAGE...", help="Photos or scans, or folders of them.")
    ],
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="Read separate characters with your own model."),
    ] = None,
    overlay: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each picture there, with what was read drawn on.")
    ] = None,
    json: Json = False,
) -> None:
    """Read handwritten numbers, line by line."""
    from tellapart.workflows.read import Page, read_pages

    with progress() as listener:
        results = list(read_pages(images, model, overlay, listener))
    pages = [result for result in results if isinstance(result, Page)]
    skipped = [result for result in results if not isinstance(result, Page)]
    say_skipped(skipped)
    if not pages:
        raise DataError("None of the images can be read.")
    if json:
        show_json({"pages": pages, "skipped": skipped})
    for page in pages:
        if not page.lines:
            say(f"{page.source}: no numbers found")
        elif not json:
            show_rows((page.source, line.text, f"{line.confidence:.1%}") for line in page.lines)
    if overlay and len(pages) == 1:
        say(f"Wrote {pages[0].overlay}.")
    elif overlay:
        say(f"Wrote {len(pages):,} pictures to {overlay}.")
