from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tellapart.cli.arguments import Data, ModelName
from tellapart.cli.output import Json, say, say_skipped, show, show_json
from tellapart.cli.progress import progress
from tellapart.cli.reading import with_read_options
from tellapart.cli.scores import show_classes, show_score
from tellapart.core.wording import percent

if TYPE_CHECKING:
    from tellapart.formats import ReadOptions


@with_read_options
def evaluate(
    model: ModelName,
    data: Data,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write a page on the mistakes, with advice.")
    ] = None,
    json: Json = False,
    *,
    options: ReadOptions,
) -> None:
    """Score a model on labelled images, or on their test part."""
    from tellapart.workflows.model import load

    with progress() as listener:
        loaded = load(model)
        result = loaded.evaluate(data, report=report, listener=listener, **vars(options))
    say_skipped(result.skipped)
    if report:
        say(f"Wrote the report to {report}.")
    if json:
        show_json(result.to_json())
        return
    show_score("", result.score)
    show_classes(result.score, loaded.thresholds)
    show(f"Accepted: {result.accepted:,} ({percent(result.accepted / result.score.images)})")
    if result.accepted:
        share = percent(result.accepted_right / result.accepted)
        show(f"  of which right: {result.accepted_right:,} ({share})")
    show(f"Unfamiliar: {result.unfamiliar:,}")
    show(f"Calibration error: {result.calibration_error:.3f}")
