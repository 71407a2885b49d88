"""Pieces of sentences that several messages share."""

from collections.abc import Sequence

NAMES_SHOWN = 5


def listed(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more


def counted(count: int, noun: str) -> str:
    """`1 group`, or `1,200 groups`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
