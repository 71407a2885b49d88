from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tellapart.cli.arguments import Data, Device, Seed, Settings, parse_pairs, parse_recall
from tellapart.cli.output import Json, command_line, say_skipped, show, show_json
from tellapart.cli.progress import progress
from tellapart.cli.reading import with_read_options
from tellapart.cli.scores import say_problems, show_summary

if TYPE_CHECKING:
    from tellapart.formats import ReadOptions


@with_read_options
def train(
    data: Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MODEL.onnx", help="[default: <data name>.onnx]")
    ] = None,
    test: Annotated[str | None, typer.Option(metavar="DATA", help="Images to score the model on.")] = None,
    recipe: Annotated[
        str, typer.Option(metavar="auto|convnet|transfer|mobile|mlp|lenet", help="How to learn.")
    ] = "auto",
    small: Annotated[
        bool, typer.Option("--small", help="Give the best model that is under 10 MB and runs at video rate.")
    ] = False,
    effort: Annotated[
        str | None, typer.Option(metavar="fast|normal|best", help="How hard to try.  [default: normal]")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="90s", help="Give the best model that this much time allows.")
    ] = None,
    seed: Seed = 0,
    settings: Settings = None,
    validation: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share of images to hold out; 0 holds none out.")
    ] = None,
    accept_rate: Annotated[
        float, typer.Option(metavar="SHARE", help="How often an answer marked `accept` must be right.")
    ] = 0.95,
    recall: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLASS=SHARE", help="Find at least this share of a class, with the fewest false alarms."
        ),
    ] = None,
    ink: Annotated[
        bool, typer.Option(help="If the images are pen strokes, let the model redraw photos to match them.")
    ] = True,
    device: Device = "cpu",
    json: Json = False,
    *,
    options: ReadOptions,
) -> None:
    """Train a classifier, and save it as one ONNX file."""
    from tellapart.training.budget import Budget

    budget = None if time is None else Budget.parse(time)  # first, so that the imports count towards it
    from tellapart.core.files import NewName
    from tellapart.core.team import join_team
    from tellapart.workflows import train as workflow

    with join_team() as team, progress() as listener:
        if team and team.rank != 0:
            from tellapart.training.ranks import assist

            assist(team, device)
            return
        model = workflow.train(
            data,
            output=output or (lambda name: NewName(name, ".onnx")),
            test=test,
            recipe=recipe,
            small=small,
            effort=effort,
            time=budget,
            seed=seed,
            settings=parse_pairs(settings),
            validation=validation,
            accept_rate=accept_rate,
            recall=parse_recall(recall),
            ink=ink,
            device=device,
            team=team,
            listener=listener,
            **vars(options),
        )
    assert model.summary and model.path
    say_skipped(model.summary.skipped)
    if json:
        show_json({"model": str(model.path)} | model.summary.to_json())
    else:
        show_summary(model.summary, model.path)
        show(f"Next: {command_line('predict', model.path)} IMAGE...")
    say_problems(model.summary.problems, {"DATA": data, "TEST": test or data, "MODEL": str(model.path)})
