from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tellapart.cli.arguments import ModelName
from tellapart.cli.output import Json, say, say_skipped, show, show_json
from tellapart.cli.progress import progress
from tellapart.cli.reading import with_read_options
from tellapart.core.errors import DataError

if TYPE_CHECKING:
    from tellapart.core.dataset import Skipped
    from tellapart.formats import ReadOptions

COLUMNS = ("source", "label", "confidence", "verdict", "unfamiliarity")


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
    json: Json = False,
    *,
    options: "ReadOptions",
) -> None:
    """Say what each image shows, and how far to trust that."""
    from tellapart.core.files import check_writable, protect_inputs, protect_other_kinds
    from tellapart.workflows import predict as workflow
    from tellapart.workflows.inputs import is_path
    from tellapart.workflows.model import load

    if output:
        check_writable(output)
        mark = ",".join(COLUMNS).encode()
        protect_inputs(output, [model, *inputs, *filter(is_path, [options.classes])], mark)
        protect_other_kinds(output, ".csv", mark)
    file = load(model).file
    predictions, skipped = [], []
    with progress() as listener:
        datasets = workflow.open_inputs(inputs, options, listener)
        results: Iterable[workflow.Prediction | Skipped]
        if explain:
            from tellapart.workflows.explain import explain as predict_with_maps

            results = predict_with_maps(file, datasets, explain, listener)
        else:
            results = workflow.predict(file, datasets, listener)
        for result in results:
            if isinstance(result, workflow.Prediction):
                predictions.append(result.to_json())
            else:
                skipped.append(result)
    say_skipped(skipped)
    if not predictions:
        raise DataError("None of the images can be read.")
    if output:
        from tellapart.formats.spreadsheet import write_table

        write_table(output, COLUMNS, ([row[column] for column in COLUMNS] for row in predictions))
        say(f"Wrote the answers to {output}.")
    if explain:
        say(f"Wrote the heat maps to {explain}.")
    if json:
        show_json({"predictions": predictions, "skipped": skipped})
    elif not output:
        show(
            "\n".join("{source}\t{label}\t{confidence:.1%}\t{verdict}".format_map(row) for row in predictions)
        )
