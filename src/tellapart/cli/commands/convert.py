from typing import TYPE_CHECKING, Annotated

import typer

from tellapart.cli.output import Json, say_skipped, show, show_json
from tellapart.cli.progress import progress
from tellapart.cli.reading import with_read_options
from tellapart.cli.termination import tidy_termination

if TYPE_CHECKING:
    from tellapart.formats import ReadOptions

_OUT_HELP = "A folder, or a name that ends in .zip, .tar, .txt, .csv, .idx, .tfrecord, .npz or .parquet."


@with_read_options
def convert(
    data: Annotated[str, typer.Argument(metavar="DATA", help="Images in any supported format.")],
    output: Annotated[str, typer.Argument(metavar="OUT", help=_OUT_HELP)],
    size: Annotated[int | None, typer.Option(metavar="N", help="Stretch every image to N x N.")] = None,
    part: Annotated[str | None, typer.Option(metavar="NAME", help="Write only train, val or test.")] = None,
    tf1: Annotated[
        bool, typer.Option("--tf1", help="TFRecord as in TensorFlow 1 tutorials: 32x32x3, one-hot labels.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", "--force", help="Replace OUT if it exists.")
    ] = False,
    json: Json = False,
    *,
    options: ReadOptions,
) -> None:
    """Write data in another format, which OUT's name picks."""
    from tellapart.workflows import convert as workflow

    with tidy_termination(), progress() as listener:
        result = workflow.convert(
            data,
            output,
            size=size,
            part=part,
            tf1=tf1,
            overwrite=overwrite,
            listener=listener,
            **vars(options),
        )
    say_skipped(result.skipped)
    if json:
        show_json(result)
        return
    counts = f"{result.images:,} images in {len(result.classes):,} classes"
    message = f"Wrote {counts} to {result.output} ({result.format})."
    _, *companions = result.files
    if companions:
        message += f" Keep {' and '.join(companions)} beside it."
    show(message)
