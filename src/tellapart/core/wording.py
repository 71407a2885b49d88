"""Pieces of sentences that several messages share."""

from collections.abc import Sequence

NAMES_SHOWN = 5
NO_LABEL = "(none)"  # for an image that has none of several labels


def percent(share: float, digits: int = 1) -> str:
    """`86.7%`. It takes more digits where it would pass for all or none: 4,267 of 4,268 is `99.98%`."""
    hundredths = round(100 * float(share), 8)  # any finer difference is rounding error
    while 0 < hundredths < 100 and round(hundredths, digits) in (0, 100):
        digits += 1
    return f"{hundredths:.{digits}f}%"


def decimal(score: float | None) -> str:
    """`0.867`, for a score such as the AUC; a dash for None. Like `percent`, it never rounds to 1 or 0."""
    if score is None:
        return "-"
    digits = percent(score).removesuffix("%").partition(".")[2]
    return f"{score:.{len(digits) + 2}f}"


def listed(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more


def labels_in_words(labels: Sequence[str]) -> str:
    """All the labels of an image that may have several."""
    return ", ".join(labels) or NO_LABEL


def counted(count: int, noun: str) -> str:
    """`1 group`, or `1,200 groups`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
