"""Printing. Results go to stdout; progress and notes go to stderr."""

import dataclasses
import json
import os
import re
import shlex
import string
import subprocess
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tellapart.core.errors import OutputError
from tellapart.core.files import readable

if TYPE_CHECKING:
    from tellapart.core.dataset import Skipped

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]

SKIPPED_SHOWN = 10
_PLAIN_BYTES = f"{string.ascii_letters}{string.digits} ./_-=".encode()
# In a name, these would forge a line or a column, steer the terminal, or show text in another order.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u206f]")


def show(*lines: str) -> None:
    """Print a result on stdout. Each argument stays one line, whatever names it holds."""
    show_rows([line] for line in lines)


def show_rows(rows: Iterable[Iterable[str]]) -> None:
    """Print a result as lines of cells, with tabs between them and none inside them."""
    write("".join("\t".join(map(printable, row)) + "\n" for row in rows))


def say(line: str) -> None:
    """Print a note on stderr."""
    print(printable(line), file=sys.stderr, flush=True)


def show_json(result: Any) -> None:
    """Print a result as one object. Dataclasses inside it become objects too."""
    write(json_text(result) + "\n")


def json_text(result: Any) -> str:
    return json.dumps(result, default=dataclasses.asdict, allow_nan=False)


def write(text: str) -> None:
    """Print part of a result on stdout, unescaped."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:  # the reader has had enough; Typer ends quietly
        raise
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()  # or Python would try again as it exits
        raise OutputError(f"Cannot write the results: {error.strerror}. Send them elsewhere.") from error


def say_skipped(skipped: Sequence[Skipped]) -> None:
    for line in skipped_lines(skipped, SKIPPED_SHOWN):
        say(line)


def skipped_lines(skipped: Sequence[Skipped], most: int) -> list[str]:
    if not skipped:
        return []
    entries = (f"  {entry.source}: {entry.reason}" for entry in skipped[:most])
    return [f"Skipped {len(skipped):,}:", *entries, *more_lines(len(skipped) - most, "  ")]


def more_lines(count: int, indent: str) -> list[str]:
    """The line that ends a list which leaves out `count` entries, if it leaves out any."""
    if count <= 0:
        return []
    return [f"{indent}and {count:,} more; --json names them all"]


def command_line(*words: object) -> str:
    """A `tellapart` command that is safe to paste into this system's shell."""
    texts = ["tellapart", *map(str, words)]
    if os.name == "nt":
        return subprocess.list2cmdline(texts)
    return " ".join(map(_quoted, texts))


def _quoted(word: str) -> str:
    """A word with control characters is spelt in bytes, inside $'...', so that it can be shown and pasted."""
    if not _CONTROLS.search(readable(word)):
        return shlex.quote(word)
    spelt = (chr(byte) if byte in _PLAIN_BYTES else f"\\{byte:03o}" for byte in os.fsencode(word))
    return f"$'{''.join(spelt)}'"


def width(text: str) -> int:
    """How many of a terminal's cells the text fills. A Chinese character fills two."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def padded(text: str, cells: int) -> str:
    return text + " " * (cells - width(text))


def printable(text: str) -> str:
    """The text with its control characters spelt out, as in `a\\nb`."""
    if text.isprintable():
        return text
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], readable(text))
