"""Labels as people type them: stray characters, other spellings, and several in one cell."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

SEPARATOR = "\x1f"  # joins the items of a cell that is a list
NO_LABELS = "\x18"  # stands for an empty list, whereas "" is an image that nobody has labelled
_INVISIBLE = {0: "", 0xA0: " ", 0x202F: " ", 0x200B: "", 0xFEFF: "", ord("\n"): " ", ord("\r"): ""}
_MOST_SHOWN = 5
_RECURRING_SHARE = 0.75  # of the words, which must be in several labels to be tags
_BOXES = re.compile(r"([^\W\d]\S*( +-?[\d.]+){4}( +|$))+")  # a class and four numbers, for each object


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def as_text(label: Any) -> str:
    """A label of any type. 7.0 is "7", and None or NaN is no label."""
    if isinstance(label, float | np.floating):
        return "" if label != label else str(int(label)) if float(label).is_integer() else str(label)
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return "" if label is None or type(label).__name__ == "NAType" else str(label)


def joined(names: Iterable[str]) -> str:
    """One text for a list of labels."""
    return SEPARATOR.join(filter(None, names)) or NO_LABELS


def names_in(label: str) -> list[str]:
    """Undo `joined`."""
    return [] if label in ("", NO_LABELS) else label.split(SEPARATOR)


def label_names(classes: Iterable[str]) -> tuple[str, ...]:
    """Each name that is in any of these labels or lists of labels, in order."""
    return tuple(dict.fromkeys(name for label in classes for name in names_in(label)))


def column_texts(values: Sequence[Any]) -> list[str]:
    """Typed values as a table's column."""
    # [0, 1] marks the second of two labels. But beside [2] or [0, 3], it is the labels 0 and 1.
    all_pairs = all(value is None or (_are_marks(value) and len(value) == 2) for value in values)
    texts = [cell_text(value, fewest_marks=2 if all_pairs else 3) for value in values]
    return [""] * len(texts) if set(texts) <= {"", NO_LABELS} else texts


def _are_marks(value: Any) -> bool:
    return isinstance(value, list) and value.count(0) + value.count(1) == len(value)


def cell_text(value: Any, fewest_marks: int = 2) -> str:
    """A typed value as a table's cell. A list is its items or, if all are 0 or 1, the places it marks."""
    if isinstance(value, (str, int)):
        return str(value).strip()
    if not isinstance(value, list):
        return as_text(value).strip()
    if len(value) >= fewest_marks and _are_marks(value):
        value = np.flatnonzero(value).tolist()
    return joined(map(as_text, value))


def visible(label: str) -> str:
    return label.translate(_INVISIBLE).strip()


def tidy_labels(labels: list[str]) -> list[str]:
    """Undo what saving and pasting do to labels: invisible characters, and `7.0` or `7.000e+00` for `7`."""
    plain = {label: SEPARATOR.join(map(visible, label.split(SEPARATOR))) for label in set(labels)}
    labels = list(map(plain.__getitem__, labels))
    distinct = set(labels) - {""}
    if not all(re.fullmatch(r"-?\d{1,9}([.,]0+|([.,]\d+)?[eE]\+\d\d)", label) for label in distinct):
        return labels
    numbers = {label: float(label.replace(",", ".")) for label in distinct}
    if len(set(numbers.values())) < len(numbers) or not all(map(float.is_integer, numbers.values())):
        return labels
    return [str(int(numbers[label])) if label else "" for label in labels]


def combined_labels(labels: Collection[str], plural: bool = False) -> dict[str, list[str]]:
    """Those of these different labels that are several in one, such as "rust scab", with their pieces.

    "big cat" is one label, unless "big" and "cat" are labels too. With `plural`, for a column that is
    named like "tags", between commas, or among numbers, it is enough that one of them is.
    """
    pieces = {label: re.findall(r"[^\[\]'\",;|\x1f]+", label) for label in labels}
    pieces = {label: [piece.strip() for piece in found if piece.strip()] for label, found in pieces.items()}
    uses = Counter(piece for found in pieces.values() for piece in set(found))
    combined = _tags(labels)
    for label, found in pieces.items():
        words = found if len(found) > 1 else label.split()
        are_labels = [word in pieces for word in words]
        is_list = len(found) > 1 and re.search(r"[;|]|^\[", label) and any(uses[each] > 1 for each in found)
        is_likely_list = plural or len(found) > 1 or all(map(str.isdecimal, words))
        made_of_labels = any(are_labels) if is_likely_list else all(are_labels)
        if len(words) > 1 and (SEPARATOR in label or is_list or made_of_labels):
            combined[label] = words
    return combined


def _tags(labels: Collection[str]) -> dict[str, list[str]]:
    """The labels of several words, if those are a few tags in changing company.

    In "ace of spades" and "two of clubs" each word keeps its place, so these are classes.
    """
    phrases = {label: words for label in labels if len(words := label.split()) > 1}
    uses = Counter(word for words in phrases.values() for word in set(words))
    inner = {word for words in phrases.values() for word in words[1:-1]}
    firsts, lasts = ({words[end] for words in phrases.values()} for end in (0, -1))
    words_move = firsts & lasts or inner & (firsts | lasts)
    few_words = sum(count > 1 for count in uses.values()) >= _RECURRING_SHARE * len(uses)
    return phrases if few_words and (words_move or all(map(str.isdecimal, uses))) else {}


def without_boxes(cells: Sequence[str]) -> Sequence[str]:
    """The classes alone, if every cell is like `cat 4 8 60 50 cat 70 8 99 40`."""
    if not all(_BOXES.fullmatch(cell) for cell in cells if cell):
        return cells
    return [SEPARATOR.join(dict.fromkeys(cell.split()[::5])) for cell in cells]


def survive_a_table(classes: Sequence[str]) -> bool:
    """Whether these names are read from a table's cells just as they were written."""
    return tidy_labels(list(without_boxes(classes))) == list(classes) and not combined_labels(classes)


def lookalike_notes(classes: Sequence[str]) -> list[str]:
    """A note on classes that differ only in case, width, spacing or a full stop."""
    spellings = defaultdict(list)
    for name in classes:
        plain = unicodedata.normalize("NFKC", name).casefold().strip(" '\"").rstrip(" .,;:!?。")
        if len(plain) > 1 or not plain.isalpha():  # "A" and "a" are different characters to tell apart
            spellings[re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", plain)].append(name)
    alike = [quoted(names) for plain, names in spellings.items() if plain and len(names) > 1]
    if not alike:
        return []
    return [
        f"These labels look alike, but are separate classes: {'; '.join(alike[:_MOST_SHOWN])}. "
        "If they mean the same, spell them the same."
    ]
