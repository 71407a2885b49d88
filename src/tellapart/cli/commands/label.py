from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from tellapart.cli.arguments import Settings, parse_pairs
from tellapart.cli.listening import AllowedHosts, Browser, Host, Port, Token, host_page
from tellapart.cli.progress import progress


def label(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Images, unsorted or partly labelled.")],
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
    """Label a folder in the browser with few answers, and train on it."""
    from tellapart.web.access import Access
    from tellapart.web.server import listen
    from tellapart.workflows.labeller import Labeller

    access = Access.choose(host, token, names or ())
    with listen(access, port) as place, progress() as listener:
        from tellapart.web.labelling import Desk, create_app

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
