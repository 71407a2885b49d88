"""Duplicates and suspect labels, in words."""

from typing import TYPE_CHECKING

from tellapart.cli.output import more_lines

if TYPE_CHECKING:
    from tellapart.workflows.copies import Copies
    from tellapart.workflows.inspect import Inspection
    from tellapart.workflows.suspects import LabelCheck, Suspect

GROUPS_SHOWN = 5
MEMBERS_SHOWN = 4
SUSPECTS_SHOWN = 20


def copy_sections(found: "Inspection") -> list[list[str]]:
    if not found.copies:
        return [["No duplicates."]]
    spare = sum(len(group.sources) - 1 for group in found.copies)
    exact = sum(group.exact for group in found.copies)
    summary = (
        f"Duplicates: {_pictures(found.copies)} more than once, which makes {spare:,} too many "
        f"({exact:,} exact, {len(found.copies) - exact:,} near)."
    )
    sections = [[summary, *_groups([one for one in found.copies if not (one.leaks or one.conflicts)], found)]]
    if found.leaks:
        title = f"Leaks: {_pictures(found.leaks)} in more than one part, which flatters the score."
        sections.append([title, *_groups(found.leaks, found)])
    if found.conflicts:
        title = f"Conflicts: {_pictures(found.conflicts)} under more than one class."
        sections.append([title, *_groups(found.conflicts, found)])
    return sections


def suspect_lines(suspects: "list[Suspect]", check: "LabelCheck") -> list[str]:
    basis = f"{check.recipe} agrees with {check.agreement:.1%} of {check.images:,} labels"
    if not suspects:
        return [f"No label stands out as wrong ({basis})."]
    lines = [
        f"  {one.chance:4.0%}  {one.source}: labelled {one.label}, looks like {one.suggested}"
        for one in suspects[:SUSPECTS_SHOWN]
    ]
    title = f"Suspect labels: {len(suspects):,}, each with its chance of being wrong ({basis})."
    return [title, *lines, *more_lines(len(suspects) - len(lines), "  ")]


def _pictures(groups: "list[Copies]") -> str:
    return "1 picture occurs" if len(groups) == 1 else f"{len(groups):,} pictures occur"


def _groups(groups: "list[Copies]", found: "Inspection") -> list[str]:
    lines = []
    for group in groups[:GROUPS_SHOWN]:
        members = list(zip(group.sources, group.parts, group.labels, strict=True))
        # One of each part and class comes first, so that a short list shows what is wrong.
        members = list(
            dict.fromkeys([*{member[1:]: member for member in members[::-1]}.values()][::-1] + members)
        )
        for place, (source, part, label) in enumerate(members[:MEMBERS_SHOWN]):
            facts = ", ".join(filter(None, [part if len(found.parts) > 1 else None, label]))
            sign = " " if not place else "=" if group.exact else "~"
            lines.append(f"  {sign} {source}" + f" ({facts})" * bool(facts))
        lines += more_lines(len(members) - MEMBERS_SHOWN, "    ")
    return lines + more_lines(len(groups) - GROUPS_SHOWN, "  ")
