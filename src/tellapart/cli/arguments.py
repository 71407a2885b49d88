"""Arguments that several commands share."""

from typing import Annotated

import typer

from tellapart.core.errors import UsageError

Data = Annotated[str, typer.Argument(metavar="DATA", help="Labelled images, in any supported format.")]
ModelName = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model file, or `digits` for the built-in one.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result on one machine.")]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda|mps", help="Where to train and to embed.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Fix one of the recipe's settings. May be repeated."),
]


def parse_pairs(pairs: list[str] | None) -> dict[str, str]:
    """The `--set NAME=VALUE` options, by name."""
    settings = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise UsageError(f"--set takes NAME=VALUE, such as rate=0.01, not {pair!r}.")
        settings[name.strip()] = value
    return settings


def parse_recall(pairs: list[str] | None) -> dict[str, str]:
    """The `--recall CLASS=SHARE` options, by class. A class's name may hold an equals sign."""
    shares = {}
    for pair in pairs or []:
        name, equals, share = pair.rpartition("=")
        if not equals:
            raise UsageError(f"--recall takes CLASS=SHARE, such as pneumonia=0.99, not {pair!r}.")
        shares[name.strip()] = share
    return shares
