import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tellapart.cli.arguments import ModelName
from tellapart.cli.output import Json, json_text, say, say_skipped, show_rows, write
from tellapart.cli.prediction_rows import COLUMNS, line_cells, table_header, table_row
from tellapart.cli.progress import progress
from tellapart.cli.reading import with_read_options
from tellapart.cli.termination import tidy_termination
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Note

if TYPE_CHECKING:
    from tellapart.core.dataset import Skipped
    from tellapart.formats import ReadOptions
    from tellapart.workflows.predict import Prediction

ROWS_AT_ONCE = 256


@with_read_options
def predict(
    model: ModelName,
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Images, folders, or any data.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT.csv", help="Write a table, not lines.")
    ] = None,
    explain: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a heat map of the evidence in each image.")
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(metavar="K", min=1, help="Give K classes for each image: add the runners-up."),
    ] = None,
    json: Json = False,
    *,
    options: ReadOptions,
) -> None:
    """Say what each image shows, and how far to trust that."""
    from tellapart.formats.storage.stores import StoredBytes
    from tellapart.formats.tables.spreadsheet import open_table
    from tellapart.workflows import predict as workflow
    from tellapart.workflows.guards import Inputs, OutputKind
    from tellapart.workflows.model import load

    if output:
        answers_table = OutputKind(".csv", mark=",".join(COLUMNS).encode())
        Inputs(model, *inputs, options=options).check(output, answers_table)
    file = load(model).file
    ranks = top or 0
    skipped: list[Skipped] = []
    answered = 0
    spool = StoredBytes()  # the JSON waits here, so that a run which fails prints none of it
    table = open_table(output, table_header(file.card, ranks)) if output else nullcontext()
    with tidy_termination(), table as add_rows:
        with progress() as listener:
            datasets = workflow.open_inputs(inputs, options, listener)
            results: Iterator[Prediction | Skipped]
            if explain:
                results = workflow.explain(file, datasets, explain, listener)
            else:
                results = workflow.predict(file, datasets, listener)
            for batch in _answers(results, skipped):
                if add_rows:
                    add_rows(table_row(prediction, ranks) for prediction in batch)
                if json:
                    separator = ", " if answered else ""
                    rows = [prediction.to_json(ranks) for prediction in batch]
                    entries = json_text(rows).removeprefix("[").removesuffix("]")
                    spool.add((separator + entries).encode())
                elif not output:
                    _show_lines(batch, ranks, listener)
                answered += len(batch)
        say_skipped(skipped)
        if not answered:
            raise DataError("None of the images can be read.")
    if output:
        say(f"Wrote the answers to {output}.")
    if explain:
        say(f"Wrote the heat maps to {explain}.")
    if json:
        write('{"predictions": [')
        for piece in spool.chunks():
            write(piece.decode())
        write(f'], "skipped": {json_text(skipped)}}}\n')


def _answers(results: Iterator[Prediction | Skipped], skipped: list[Skipped]) -> Iterator[list[Prediction]]:
    """The answers, some at a time. The other results are added to `skipped`."""
    from tellapart.core.dataset import Skipped

    while batch := list(islice(results, ROWS_AT_ONCE)):
        skipped += (result for result in batch if isinstance(result, Skipped))
        if predictions := [result for result in batch if not isinstance(result, Skipped)]:
            yield predictions


def _show_lines(predictions: list[Prediction], top: int, listener: Listener) -> None:
    if sys.stdout.isatty():
        listener(Note(""))  # takes the progress bar off the line
    show_rows(line_cells(prediction, top) for prediction in predictions)
