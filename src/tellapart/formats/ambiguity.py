"""Refusing data that can be read in several ways, with the options for each way."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from tellapart.core.errors import DataError


class Remedy(NamedTuple):
    aim: str  # completes "To ...": "go by the folders"
    arguments: Sequence[str]  # to add to the command


BY_FOLDER = Remedy("take the folders as they are", ["--by-folder"])
MULTI_LABEL = Remedy("let each image have several labels", ["--multi-label"])


class AmbiguousDataError(DataError):
    """The command line prints each remedy as a whole command. The likeliest comes first."""

    def __init__(self, cause: str, remedies: Sequence[Remedy] = ()) -> None:
        self.cause, self.remedies = cause, remedies
        advice = [f"To {aim}, give {shlex.join(arguments)}." for aim, arguments in remedies]
        super().__init__(" ".join([cause, *advice]))


def repeated(flag: str, values: Sequence[str]) -> list[str]:
    """The arguments that give an option once for each value."""
    return [argument for value in values for argument in (flag, value)]
