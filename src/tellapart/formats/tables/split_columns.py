"""The columns of a table that say which rows are for training, and which are held out or excluded."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Part
from tellapart.formats.ambiguity import AmbiguousDataError, Remedy
from tellapart.formats.labels import quoted
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import EXCLUDED, flagged_part, looks_like_parts, part_meant
from tellapart.formats.tables import columns
from tellapart.formats.tables.table import Table

YES = {"1", "1.0", "1,0", "true", "t", "yes", "y", "x", "wahr", "vrai", "verdadero", "是"}
NO = {"0", "0.0", "0,0", "false", "f", "no", "n", "", "falsch", "faux", "falso", "否"}
_PLAIN_VALUES = {"train", "val", "valid", "validation", "test"}
_MOST_VALUES = 12  # in a suggested --split-values
_NO_SPLIT = Remedy("ignore that column", ["--split-column", "none"])


def split_columns(
    table: Table, among: Sequence[int], options: ReadOptions, by_values: bool = True
) -> list[int]:
    """The column that the option means; or else those named like `split` or `is_test`.

    Failing that, and with `by_values`: yes and no under a name such as `test`, or a column of parts' names.
    """
    if options.split_column is not None:
        chosen = columns.chosen_column(options, table.header, table.source, "split_column")
        return [] if chosen is None else [chosen]
    named = [column for column in among if _is_named_for_parts(table, column)]
    if named or not by_values:
        return named
    flags = [column for column in among if flagged_part(table.name(column)) is not None]
    flags = [column for column in flags if _are_flags(table.cells(column))]
    return flags or [column for column in among if looks_like_parts(table.cells(column))][:1]


def read_parts(
    table: Table, chosen: Sequence[int], labels: Sequence[str], options: ReadOptions
) -> NDArray[np.uint8]:
    """A `Part` or EXCLUDED for each row. Where columns disagree, a row is held out rather than trained on."""
    parts = np.zeros(len(labels), np.uint8)
    untrained = np.zeros(len(labels), bool)
    if chosen and all(options.part_names().keys().isdisjoint(table.cells(column)) for column in chosen):
        options.refuse(["split_values"], table.source, "its split has none of those values")
    for column in chosen:
        flag = flagged_part(table.name(column))
        if flag is None or not options.part_names().keys().isdisjoint(table.cells(column)):
            parts = np.maximum(parts, _parts_by_name(table, column, labels, options))
        elif flag == Part.TRAIN:
            untrained |= ~_flags(table, column, options)
        else:
            parts = np.where(_flags(table, column, options), np.maximum(parts, flag), parts)
    parts[untrained & (parts == Part.TRAIN)] = Part.TEST
    return parts


def parts_notes(table: Table, chosen: Sequence[int], parts: NDArray[np.uint8]) -> list[str]:
    """What was made of the columns, unless they are a plain `split` of train, val and test."""
    names = [table.name(column) for column in chosen]
    if not parts.any() or (names == ["split"] and set(table.cells(chosen[0])) <= _PLAIN_VALUES):
        return []
    counts = np.bincount(parts, minlength=EXCLUDED)
    return [
        f"The split is taken from column {quoted(names)}: {counts[Part.TRAIN]:,} train, "
        f"{counts[Part.VALIDATION]:,} validation and {counts[Part.TEST]:,} test rows."
    ]


def _unknown_part(cause: str, values: Sequence[str]) -> AmbiguousDataError:
    """A refusal that proposes a part for each value. If none says train, the commonest is taken for it."""
    counts = Counter(values)
    unknown = sorted(value for value in counts if part_meant(value) is None)
    folds = len(unknown) > len(Part)  # of which one is held out
    meanings = dict.fromkeys(unknown, "train" if folds else "test") | {unknown[-1]: "test"}
    if not folds and Part.TRAIN not in map(part_meant, counts):
        meanings[max(unknown, key=counts.__getitem__)] = "train"
    held_out = [value for value, part in meanings.items() if part == "test"]
    if len(held_out) == 2:
        meanings[held_out[0]] = "val"
    proposal = ",".join(f"{value}={part}" for value, part in meanings.items())
    remedies = [Remedy("say what the values mean (check this guess)", ["--split-values", proposal])]
    return AmbiguousDataError(cause, [*remedies, _NO_SPLIT] if len(unknown) <= _MOST_VALUES else [_NO_SPLIT])


def _is_named_for_parts(table: Table, column: int) -> bool:
    name = table.name(column)
    if columns.may_be_split(name):
        return any(part_meant(cell) is not None for cell in set(table.cells(column)))
    return columns.is_split(name)


def _parts_by_name(
    table: Table, column: int, labels: Sequence[str], options: ReadOptions
) -> NDArray[np.uint8]:
    cells, name, given = table.cells(column), table.name(column), options.part_names()
    meanings = {cell: part_meant(given.get(cell, cell)) for cell in set(cells)}
    # In a column that marks only the rows to hold out, the blank ones are the training set.
    blank_is_unclear = Part.TRAIN in meanings.values()
    for row, cell in enumerate(cells):
        if meanings[cell] is None and (cell or (blank_is_unclear and labels[row])):
            found = f'"{cell[:40]}"' if cell else "a blank cell"
            cause = f'{table.place(row)}: {found} in column "{name}" is not train, val, test or exclude.'
            raise _unknown_part(cause, cells)
    return np.array([meanings[cell] or Part.TRAIN for cell in cells], np.uint8)


def _are_flags(cells: Sequence[str]) -> bool:
    return {cell.casefold() for cell in set(cells)} <= YES | NO


def _flags(table: Table, column: int, options: ReadOptions) -> NDArray[np.bool_]:
    cells, name = table.cells(column), table.name(column)
    if not _are_flags(cells):
        row = next(row for row, cell in enumerate(cells) if not _are_flags([cell]))
        cause = f'{table.place(row)}: "{cells[row][:40]}" in column "{name}" is neither true nor false.'
        raise AmbiguousDataError(cause, [_NO_SPLIT])
    flags = np.array([cell.casefold() in YES for cell in cells], bool)
    if options.split_column is None and name.casefold().endswith("valid") and 2 * flags.sum() > len(flags):
        raise AmbiguousDataError(
            f'{table.place(int(flags.argmax()))}: "{name}" is true here and in most rows, so it may mean '
            '"usable" and not "for validation".',
            [_NO_SPLIT, Remedy("validate on those rows", ["--split-column", name])],
        )
    return flags
