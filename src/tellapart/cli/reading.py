"""The options of every command that reads data."""

import functools
import inspect
import sys
from annotationlib import Format
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from tellapart.cli.output import command_line, say
from tellapart.formats import ReadOptions
from tellapart.formats.ambiguity import AmbiguousDataError


def _option(kind: Any, flag: str, metavar: str | None, help: str) -> Any:
    return Annotated[kind, typer.Option(flag, metavar=metavar, help=help, show_default=False)]


_OPTIONS = {
    "images": _option(
        Path | None,
        "--images",
        "DIR",
        "The folder or zip of a list's images, or the name of an array.",
    ),
    "classes": _option(Path | None, "--classes", "FILE", "Names for numbered classes, one on each line."),
    "label_column": _option(
        str | None, "--label-column", "COLUMN", "Where the labels are: a name, a number, first, last or none."
    ),
    "multi_label": _option(
        bool, "--multi-label", None, "An image may have several labels, as in 'rust;miner', or none."
    ),
    "group_column": _option(
        str | None, "--group-column", "COLUMN", "Names each image's object, patient or batch; or none."
    ),
    "split_column": _option(
        str | None, "--split-column", "COLUMN", "Says which rows are train, val or test; or none."
    ),
    "split_values": _option(
        str | None, "--split-values", "MEANINGS", "What the split's values mean, such as 1=train,0=test."
    ),
    "pattern": _option(
        list[str] | None,
        "--pattern",
        "PATTERN",
        "Reads {label}, {group} and {split} from paths: '{group}/{label}/*'.",
    ),
    "exclude": _option(
        list[str] | None, "--exclude", "GLOB", "Leave out these files or folders. Repeatable."
    ),
    "shape": _option(str | None, "--shape", "HxWxC", "The shape of flat pixels that are not square."),
    "encoding": _option(str | None, "--encoding", "NAME", "Of text and of names in archives, such as gbk."),
    "by_folder": _option(
        bool, "--by-folder", None, "Take classes from folders, not from a list beside them."
    ),
    "transpose": _option(
        bool | None, "--transpose/--no-transpose", None, "Swap rows and columns of raw pixels, as in EMNIST."
    ),
}


def as_arguments(options: ReadOptions) -> list[object]:
    """The words that give these options on a command line."""
    words: list[object] = []
    for name in _OPTIONS:
        value = getattr(options, name)
        flag = name.replace("_", "-")
        if value == getattr(ReadOptions, name):  # the default
            continue
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif isinstance(value, list):
            for each in value:
                words += [f"--{flag}", each]
        else:
            words += [f"--{flag}", value]
    return words


def _say_remedies(error: AmbiguousDataError) -> None:
    """Each remedy as the command that was typed, with the options that would read the data."""
    typed = sys.argv[1:]
    end = typed.index("--") if "--" in typed else len(typed)
    say(f"Error: {error.cause}")
    for aim, arguments in error.remedies:
        say(f"To {aim}, run:")
        say(f"  {command_line(*typed[:end], *arguments, *typed[end:])}")


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer these options in place of the command's keyword parameter `options: ReadOptions`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        options = ReadOptions(**{name: arguments.pop(name) for name in _OPTIONS})
        try:
            command(**arguments, options=options)
        except AmbiguousDataError as error:
            _say_remedies(error)
            raise typer.Exit(1) from error

    signature = inspect.signature(command, annotation_format=Format.FORWARDREF)
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "options"]
    added = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=getattr(ReadOptions, name), annotation=kind
        )
        for name, kind in _OPTIONS.items()
    ]
    run.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return run
