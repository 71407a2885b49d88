"""Globs over the paths inside a folder: `--pattern` and `--exclude`."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from tellapart.core.errors import DataError, UsageError
from tellapart.formats.options import ReadOptions

_FIELDS = ("label", "group", "split")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?", "?": "[^/]"}
_TOKENS = re.compile(r"(\*\*/|\*\*|\*|\?|\{[^{}/]*\}\*?|\[!?[\w-]+\])")


class Fields(NamedTuple):
    """What a path says. A field is "" if the pattern lacks it."""

    label: str
    group: str
    split: str


class Pattern:
    """A field takes as much of a name as it can, so `{label}_*` finds Maine_Coon in Maine_Coon_12.jpg.

    With a `*` right after it, it ends before the first digit, so `{label}*` finds cat in cat12.jpg.
    """

    def __init__(self, text: str) -> None:
        self._fields = re.findall(r"\{([^{}/]*)\}", text)
        if unknown := set(self._fields) - set(_FIELDS):
            raise UsageError(
                f"{text} has the field {{{min(unknown)}}}. Use {{label}}, {{group}} or {{split}}."
            )
        self.text, self._regex = text, _compile(text)
        self.has_matched = False

    def match(self, path: str) -> Fields | None:
        """A field that comes twice gets both pieces, joined by an underscore."""
        match = self._regex.fullmatch(path)
        if match is None:
            return None
        self.has_matched = True
        pieces = list(zip(self._fields, match.groups(), strict=True))
        return Fields(*("_".join(text for field, text in pieces if field == name) for name in _FIELDS))


def match_paths(patterns: Sequence[Pattern], paths: Sequence[str], top: str) -> list[Fields | None]:
    """Each path's fields, by the first pattern that fits it.

    If none fits, the paths are tried without the folders that wrap them all, and then with `top` in front.
    """
    wrappers = os.path.commonprefix([path.split("/")[:-1] for path in paths])  # noqa: RUF071 (by steps)
    starts = [len("/".join([*wrappers[:depth], ""])) for depth in range(len(wrappers) + 1)]
    for prefix, start in [*(("", start) for start in starts), (f"{top}/", 0)]:
        found = [_first_match(patterns, prefix + path[start:]) for path in paths]
        if any(found):
            break
    return found


def literal(path: str) -> str:
    """A glob for this path, whose own wildcards and braces mean nothing."""
    return re.sub(r"[*{}\[\]\\]", "?", path)


class Exclusions:
    """The globs of `--exclude`, and what they have left out so far."""

    def __init__(self, options: ReadOptions) -> None:
        self._shared = options.shared
        self._covered: dict[str, set[str]] = {glob: set() for glob in options.exclusions}
        # A glob fits a file or a folder, at any depth.
        self._regexes = {glob: _compile(glob, "(?:.*/)?", "(?:/.*)?") for glob in options.exclusions}

    def cover(self, path: str) -> bool:
        fitting = [glob for glob, regex in self._regexes.items() if regex.fullmatch(path)]
        for glob in fitting:
            self._covered[glob].add(path)
        return bool(fitting)

    def notes(self, where: str) -> list[str]:
        """Call this once all the files have been seen. A glob that fitted none is refused."""
        counts = {glob: len(paths) for glob, paths in self._covered.items()}
        for glob, count in counts.items():
            if not count and not self._shared:
                raise DataError(
                    f"--exclude {glob} fits no file or folder in {where}. Correct it or leave it out."
                )
        return [f"--exclude {glob} left out {count:,} files." for glob, count in counts.items() if count]


def _first_match(patterns: Sequence[Pattern], path: str) -> Fields | None:
    return next(filter(None, (pattern.match(path) for pattern in patterns)), None)


def _compile(glob: str, before: str = "", after: str = "") -> re.Pattern[str]:
    pieces = _TOKENS.split(glob.replace("\\", "/").removeprefix("./").strip("/"))  # text and tokens by turns
    regex = "".join(
        _translate(piece) if place % 2 else re.escape(piece) for place, piece in enumerate(pieces)
    )
    try:
        return re.compile(before + regex + after, re.IGNORECASE | re.DOTALL)
    except re.error as error:
        raise UsageError(f"{glob} is not a valid pattern ({error.msg}).") from None


def _translate(token: str) -> str:
    if token.startswith("{"):
        return r"([^/\d]+?)[ _.(-]*\d[^/]*" if token.endswith("*") else "([^/]+)"
    return _WILDCARDS.get(token) or token.replace("[!", "[^/")
