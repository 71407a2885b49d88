"""Declaring a recipe's settings, and reading them from `--set NAME=VALUE` or from Python values."""

import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import Field, field, fields
from typing import Any, get_args, get_type_hints

from tellapart.core.errors import UsageError

_TRUTH = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def setting(default: Any, about: str, *, low: float = -math.inf, high: float = math.inf) -> Any:
    """Declare a field of a recipe's `Settings`, of type bool, int, float or str.

    Args:
        default: None means that the recipe chooses.
        about: What it is, with its unit, for messages.
        low: The least number allowed.
        high: The largest number allowed.
    """
    return field(default=default, metadata={"about": about, "low": low, "high": high})


def parse_settings[S](kind: type[S], given: Mapping[str, object], recipe: str, also: Sequence[str] = ()) -> S:
    """Check the user's values and convert them to their types. Raises `UsageError` for a wrong one.

    Args:
        kind: The recipe's `Settings` class.
        given: Text or Python values, by name. None leaves a setting at its default.
        recipe: The recipe's name, for messages.
        also: Other settings that the caller takes, for the message about an unknown name.
    """
    known = {entry.name: entry for entry in fields(kind)}  # type: ignore[arg-type]
    hints = get_type_hints(kind)
    values = {}
    for name, value in given.items():
        if name not in known:
            names = list(dict.fromkeys([*known, *also]))
            close = difflib.get_close_matches(name, names, n=1)
            guess = f" Did you mean {close[0]}?" if close else ""
            raise UsageError(f"{recipe} has no setting {name!r}.{guess} Its settings: {', '.join(names)}.")
        if value is not None:
            options = get_args(hints[name])  # `int | None` has two, and `int` has none
            values[name] = _convert(known[name], options[0] if options else hints[name], value)
    return kind(**values)


def _convert(entry: Field[Any], kind: type, value: object) -> object:
    text = str(value).strip()
    if kind is str:
        return text
    low, high = entry.metadata["low"], entry.metadata["high"]
    try:
        if kind is bool:
            return _TRUTH[text.lower()]
        number = float(text)
        if math.isfinite(number) and low <= number <= high and kind(number) == number:
            return kind(number)
    except KeyError, ValueError:
        pass
    bounds = f" from {low:,.10g}" if low > -math.inf else ""
    bounds += f" up to {high:,.10g}" if high < math.inf else ""
    raise UsageError(
        f"{entry.name} ({entry.metadata['about']}) must be {_KINDS[kind]}{bounds}, not {text!r}."
    )
