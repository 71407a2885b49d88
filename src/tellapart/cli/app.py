"""The `tellapart` program: its commands and its exit statuses."""

import atexit
import gc
import pkgutil
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tellapart.cli import commands
from tellapart.cli.output import printable, say
from tellapart.core.errors import TellapartError, UsageError
from tellapart.core.version import __version__

FIRST = ["demo", "train", "predict", "evaluate"]  # the help lists these before the others
OBJECTS_BETWEEN_COLLECTIONS = 100_000  # of garbage; Python's own default is at most 2,000


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Run a command, and escape control characters in Typer's usage errors.

        Those errors quote arguments, and a shell's `*` can make any file's name an argument.
        """
        try:
            return super().invoke(ctx)
        except Exception as error:  # their class is Click's or Typer's own, depending on the version
            if hasattr(error, "format_message") and hasattr(error, "message"):
                error.message = printable(error.message)
            raise


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tellapart {__version__}")
        raise typer.Exit


def _tellapart(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Train an image classifier on the computer you have: images in, one ONNX file out."""


def build() -> typer.Typer:
    # Plain help, because importing Rich's formatter would double the time that it takes.
    app = typer.Typer(
        cls=_Commands,
        callback=_tellapart,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
    )
    others = [module.name for module in pkgutil.iter_modules(commands.__path__) if module.name not in FIRST]
    for name in FIRST + others:
        module = import_module(f"{commands.__name__}.{name}")
        app.command(name)(getattr(module, name))
    return app


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # timm imports it, and it prints a warning for whatever is left over
        gc.freeze()


def main() -> None:
    # Importing torch makes a million objects. Searching them for cycles costs a second, half of it at exit.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(_skip_last_collection)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        build()(prog_name="tellapart")  # Typer turns Ctrl-C into status 130
    except TellapartError as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
