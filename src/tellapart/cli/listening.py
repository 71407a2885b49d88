"""The options and the announcement of the commands that start a server."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tellapart.cli.output import say, show

if TYPE_CHECKING:
    from socket import socket

    from fastapi import FastAPI

    from tellapart.web.access import Access

Port = Annotated[
    int | None, typer.Option(metavar="N", min=0, max=65535, help="By default the first free one from 8000.")
]
Host = Annotated[
    str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets in other computers that have the token.")
]
Token = Annotated[
    str | None,
    typer.Option(metavar="TEXT", envvar="TELLAPART_TOKEN", help="What clients must show. Made up if needed."),
]
AllowedHosts = Annotated[
    list[str] | None,
    typer.Option("--allow-host", metavar="NAME", help="Another name for this server, such as a proxy's."),
]
Browser = Annotated[bool, typer.Option(help="Open the page, if this is a terminal on a desktop.")]


def host_page(app: FastAPI, access: Access, place: socket, browser: bool) -> None:
    """Serve until Ctrl-C."""
    import webbrowser
    from threading import Thread

    from tellapart.web.server import run

    def announce(url: str) -> None:
        show(url)
        sys.stdout.flush()
        if not access.is_private:
            say("Anyone with that address can use this server, and the traffic is not encrypted.")
        say("Open that address in a browser. Ctrl-C stops the server.")
        if browser and sys.stdout.isatty() and _has_desktop():
            Thread(target=webbrowser.open, args=[url], daemon=True).start()

    run(app, access, place, announce)


def _has_desktop() -> bool:
    """Whether windows can open here. If not, a text browser would take over the terminal."""
    if sys.platform == "linux":
        return "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    return True
