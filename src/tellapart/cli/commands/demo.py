from pathlib import Path
from typing import Annotated

import typer

from tellapart.cli.output import Json, command_line, show, show_json
from tellapart.cli.progress import progress
from tellapart.cli.scores import show_summary

SHADES = " ░▒▓█"
DIGIT_WIDTH = 16  # characters


def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MODEL.onnx", help="[default: demo.onnx]")
    ] = None,
    json: Json = False,
) -> None:
    """Train, score and predict on bundled digits. Needs no network."""
    from tellapart.core.files import NewName
    from tellapart.workflows import demo as workflow

    with progress() as listener:
        model, images, predictions = workflow.demo(output or NewName("demo", ".onnx"), listener)
    assert model.summary and model.path
    if json:
        answers = [prediction.to_json() for prediction in predictions]
        show_json({"model": str(model.path)} | model.summary.to_json() | {"predictions": answers})
        return
    show_summary(model.summary, model.path)
    show("", "Some digits that it has not seen, and its answers:", "")
    for same_row_of_each in images.swapaxes(0, 1).tolist():
        show("  ".join(map(_shaded, same_row_of_each)))
    show("  ".join(f"{entry.label}  ({entry.confidence:.0%})".center(DIGIT_WIDTH) for entry in predictions))
    show("", f"Next, with a folder of images for each class: {command_line('train', 'FOLDER')}")


def _shaded(pixels: list[int]) -> str:
    """A row of grey pixels as text. Two characters side by side are about square."""
    return "".join(2 * SHADES[value * len(SHADES) // 256] for value in pixels)
