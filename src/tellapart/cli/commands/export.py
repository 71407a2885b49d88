from typing import Annotated

import typer

from tellapart.cli.arguments import ModelName
from tellapart.cli.output import Json, show, show_json
from tellapart.cli.termination import tidy_termination


def export(
    model: ModelName,
    output: Annotated[str, typer.Argument(metavar="OUT.onnx", help="Where to write the plain graph.")],
    input_type: Annotated[
        str, typer.Option(metavar="float32|uint8", help="float32 has its channels first, and uint8 last.")
    ] = "float32",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", "--force", help="Replace OUT even if it is not an earlier export.")
    ] = False,
    json: Json = False,
) -> None:
    """Write a model as a plain graph, for OpenCV, OpenVINO or a browser."""
    from tellapart.workflows import export as workflow

    with tidy_termination():
        result = workflow.export(model, output, input_type=input_type, overwrite=overwrite)
    if json:
        show_json(result)
        return
    check = result.check
    show(
        f"Wrote {result.output}. On {check.images} drawn images, its probabilities are usually within "
        f"{check.usual_difference:.4f} of the model's, and at most {check.largest_difference:.4f} off.",
        *result.instructions,
    )
