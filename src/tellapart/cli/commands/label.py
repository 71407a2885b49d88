from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from tellapart.cli.arguments import Settings, parse_pairs
from tellapart.cli.listening import AllowedHosts, Browser, Host, Port, Token, host_page
from tellapart.cli.output import say
from tellapart.cli.progress import progress
from tellapart.core.files import unwritable


def label(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Images, sorted or not. It may be new.")],
    answers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to keep the answers, if not in the folder.")
    ] = None,
    ignore_labels: Annotated[
        bool, typer.Option("--ignore-labels", help="Take no labels from subfolders or lists.")
    ] = False,
    effort: Annotated[
        str, typer.Option(metavar="fast|normal|best", help="How closely to look at each image.")
    ] = "normal",
    settings: Settings = None,
    port: Port = None,
    host: Host = "127.0.0.1",
    token: Token = None,
    names: AllowedHosts = None,
    browser: Browser = True,
) -> None:
    """Add images, label them, train a model and try it, all in the browser."""
    from tellapart.web.access import Access
    from tellapart.web.memory import release_freed_memory
    from tellapart.web.server import listen
    from tellapart.workflows.labeller import Labeller

    access = Access.choose(host, token, names or ())
    with listen(access, port) as place, progress() as listener:
        from tellapart.web.labelling import Desk, create_app

        release_freed_memory()
        _make_if_new(folder.expanduser())
        labeller = Labeller(
            folder,
            answers=answers,
            ignore_labels=ignore_labels,
            effort=effort,
            settings=parse_pairs(settings),
            listener=listener,
            prepare=False,
        )
        with closing(Desk(labeller, listener)) as desk:
            host_page(create_app(desk), access, place, browser)


def _make_if_new(folder: Path) -> None:
    if folder.exists():
        return
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise unwritable(folder, error) from error
    say(f"There was no folder {folder}, so it has been made. Add images to it on the page.")
