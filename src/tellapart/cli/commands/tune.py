from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tellapart.cli.arguments import Data, Device, Seed, Settings, parse_pairs
from tellapart.cli.output import Json, command_line, say_skipped, show, show_json
from tellapart.cli.progress import progress
from tellapart.cli.reading import as_arguments, with_read_options
from tellapart.cli.scores import TOO_FEW
from tellapart.core.wording import percent

if TYPE_CHECKING:
    from tellapart.formats import ReadOptions
    from tellapart.training.tuning.result import Tuning

SHORT = 0.5  # trials under this share of the recipe's usual run are worth a remark


@with_read_options
def tune(
    data: Data,
    recipe: Annotated[str, typer.Option(metavar="convnet|mlp|lenet", help="Whose settings.")] = "convnet",
    time: Annotated[
        str | None, typer.Option(metavar="5m", help="How long to search. [default: 5m, or 100 trials]")
    ] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="Stop after this many new trials.")] = None,
    settings: Settings = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="[default: <data name>-<recipe>-tuning.png]")
    ] = None,
    seed: Seed = 0,
    validation: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share of images that trials are scored on.")
    ] = None,
    device: Device = "cpu",
    json: Json = False,
    *,
    options: ReadOptions,
) -> None:
    """Search for the recipe's settings that suit the data."""
    from tellapart.training.budget import Budget

    budget = None if time is None else Budget.parse(time)  # first, so that the imports count towards it
    from tellapart.core.files import NewName
    from tellapart.training.tuning.result import as_pairs
    from tellapart.workflows import tune as workflow

    with progress() as listener:
        tuning = workflow.tune(
            data,
            recipe=recipe,
            time=budget,
            trials=trials,
            settings=parse_pairs(settings),
            plot=plot or (lambda name: NewName(f"{name}-{recipe}-tuning", ".png")),
            seed=seed,
            validation=validation,
            device=device,
            listener=listener,
            **vars(options),
        )
    # The command that trains the winner repeats whatever was not left at its default.
    repeated = as_arguments(options)
    if seed != 0:
        repeated += ["--seed", seed]
    if validation is not None:
        repeated += ["--validation", validation]
    if device != "cpu":
        repeated += ["--device", device]
    setting_words = []
    for pair in as_pairs(tuning.best.settings):
        setting_words += ["--set", pair]
    data_path = f"./{data}" if data.startswith("-") else data  # or it would be taken for an option
    command = command_line("train", data_path, "--recipe", recipe, *setting_words, *repeated)
    say_skipped(tuning.skipped)
    if json:
        show_json({"command": command} | tuning.to_json())
    else:
        _show(tuning)
        show("To train the winner:", command)


def _show(tuning: Tuning) -> None:
    outcomes = [trial.outcome for trial in tuning.trials]
    counts = ", ".join(f"{outcomes.count(kind):,} {kind}" for kind in dict.fromkeys(outcomes))
    show(f"Trials of {tuning.recipe}: {counts}.")
    if tuning.usual:
        leader = max(trial.accuracy or 0 for trial in tuning.trials)
        usual = tuning.usual.accuracy or 0
        show(f"  The best scored {percent(leader, 2)}, and the usual settings {percent(usual, 2)}.")
    if scores := [percent(trial.accuracy or 0, 2) for trial in tuning.finals if trial.outcome == "finished"]:
        show(f"  Longer runs of the leaders scored {', '.join(scores)}.")
    show(
        f"Winner: {percent(tuning.best.accuracy or 0, 2)} on {tuning.validation_images:,} validation images."
    )
    show("  They also chose it, so expect a little less on new images.")
    if tuning.validation_images < TOO_FEW:
        show("  That is too few images to tell close trials apart.")
    if tuning.length < SHORT:
        show(f"  The recipe's usual run is {1 / tuning.length:.0f} times as long. More --time allows longer.")
    if tuning.importance:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in tuning.importance.items())
        show(f"What mattered: {shares}")
    show(f"Plot: {tuning.plot}")
