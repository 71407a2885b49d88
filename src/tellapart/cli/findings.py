"""Duplicates and suspect labels, in words."""

from typing import TYPE_CHECKING

from tellapart.cli.output import more_lines
from tellapart.core.wording import percent

if TYPE_CHECKING:
    from tellapart.quality.copies import Copies
    from tellapart.workflows.inspect import Inspection
    from tellapart.workflows.suspects import LabelCheck, Suspect

GROUPS_SHOWN = 5
MEMBERS_SHOWN = 4
SUSPECTS_SHOWN = 20


def copy_sections(found: Inspection) -> list[list[str]]:
    """The lines of each section: duplicates, then any leaks and any conflicts."""
    if not found.copies:
        return [["No duplicates."]]
    spare = sum(len(group.sources) - 1 for group in found.copies)
    exact = sum(group.exact for group in found.copies)
    summary = (
        f"Duplicates: {_pictures(found.copies)} more than once, which makes {spare:,} too many "
        f"({exact:,} exact, {len(found.copies) - exact:,} near)."
    )
    harmless = [group for group in found.copies if not (group.leaks or group.conflicts)]
    sections = [[summary, *_groups(harmless, found)]]
    if found.leaks:
        title = f"Leaks: {_pictures(found.leaks)} in more than one part, which flatters the score."
        sections.append([title, *_groups(found.leaks, found)])
    if found.conflicts:
        title = f"Conflicts: {_pictures(found.conflicts)} under more than one class."
        sections.append([title, *_groups(found.conflicts, found)])
    return sections


def suspect_lines(suspects: list[Suspect], check: LabelCheck) -> list[str]:
    basis = f"{check.recipe} agrees with {percent(check.agreement)} of {check.images:,} labels"
    if not suspects:
        return [f"No label stands out as wrong ({basis})."]
    lines = [
        f"  {one.chance:4.0%}  {one.source}: labelled {one.label}, looks like {one.suggested}"
        for one in suspects[:SUSPECTS_SHOWN]
    ]
    title = f"Suspect labels: {len(suspects):,}, each with its chance of being wrong ({basis})."
    return [title, *lines, *more_lines(len(suspects) - len(lines), "  ")]


def _pictures(groups: list[Copies]) -> str:
    return "1 picture occurs" if len(groups) == 1 else f"{len(groups):,} pictures occur"


def _groups(groups: list[Copies], found: Inspection) -> list[str]:
    lines = []
    for group in groups[:GROUPS_SHOWN]:
        lines += _members(group, show_parts=len(found.parts) > 1)
    return lines + more_lines(len(groups) - GROUPS_SHOWN, "  ")


def _members(group: Copies, show_parts: bool) -> list[str]:
    """A line for each copy. Those after the first are marked `=` if exact, and `~` if near."""
    lines: list[str] = []
    copy_sign = "=" if group.exact else "~"
    for place in _varied_first(group)[:MEMBERS_SHOWN]:
        facts = []
        if show_parts:
            facts.append(group.parts[place])
        if label := group.labels[place]:
            facts.append(label)
        sign = copy_sign if lines else " "
        line = f"  {sign} {group.sources[place]}"
        if facts:
            line += f" ({', '.join(facts)})"
        lines.append(line)
    return lines + more_lines(len(group.sources) - MEMBERS_SHOWN, "    ")


def _varied_first(group: Copies) -> list[int]:
    """The copies' places, led by one of each part and class, so that a short list shows what is wrong."""
    seen = set()
    firsts, rest = [], []
    for place, kind in enumerate(zip(group.parts, group.labels, strict=True)):
        if kind in seen:
            rest.append(place)
        else:
            seen.add(kind)
            firsts.append(place)
    return firsts + rest
