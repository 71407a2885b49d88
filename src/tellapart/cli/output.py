"""Printing. Results go to stdout; progress and notes go to stderr."""

import dataclasses
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tellapart.core.errors import OutputError
from tellapart.core.files import readable

if TYPE_CHECKING:
    from tellapart.core.dataset import Skipped

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]

SKIPPED_SHOWN = 10
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # in a name, these would steer the terminal


def show(text: str = "") -> None:
    """A result."""
    write(_printable(text) + "\n")


def say(text: str) -> None:
    """A note."""
    print(_printable(text), file=sys.stderr, flush=True)


def show_json(result: Any) -> None:
    """A result as one object. Dataclasses inside it become objects too."""
    write(json_text(result) + "\n")


def json_text(result: Any) -> str:
    return json.dumps(result, default=dataclasses.asdict, allow_nan=False)


def write(text: str) -> None:
    """Part of a result, as it is."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:  # the reader has had enough; Typer ends quietly
        raise
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()  # or Python would try again as it exits
        raise OutputError(f"Cannot write the results: {error.strerror}. Send them elsewhere.") from error


def say_skipped(skipped: "Sequence[Skipped]") -> None:
    for line in skipped_lines(skipped, SKIPPED_SHOWN):
        say(line)


def skipped_lines(skipped: "Sequence[Skipped]", most: int) -> list[str]:
    if not skipped:
        return []
    entries = (f"  {entry.source}: {entry.reason}" for entry in skipped[:most])
    return [f"Skipped {len(skipped):,}:", *entries, *more_lines(len(skipped) - most, "  ")]


def more_lines(count: int, indent: str) -> list[str]:
    """The line that ends a list which leaves out `count` entries, if it leaves out any."""
    return [f"{indent}and {count:,} more; --json names them all"] * (count > 0)


def command_line(*words: object) -> str:
    """A `tellapart` command that is safe to paste into this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["tellapart", *map(str, words)])


def _printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], readable(text))
