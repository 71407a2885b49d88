"""What a column holds, going by its name."""

import re
from collections.abc import Iterable, Sequence

from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.parts import flagged_part, is_plain_part

# In order of preference.
_LABELS = """
    label labels labelname classname class classes category categoryname target y digit character species
    breed classid labelid categoryid classlabel finelabel emotion diagnosis tag type kind text
    标签 標籤 类别 類別 分类 类 ラベル 라벨 klasse kategorie classe étiquette clase etiqueta метка класс"""
_FILES = """
    file filename filepath path imagepath imgpath imagefile imagename imgname fname image img images
    source photo picture imageid imgid id idcode name 文件名 文件 路径 图片 图像
    datei dateiname fichier archivo"""
_SPLITS = re.compile(r"(data|dataset|traintest)?(split|partition|subset)s?(name|type)?|set|traintest|划分")
_POSSIBLE_SPLITS = re.compile(r"part|usage|dataset|phase|fold|cohort")  # these often mean something else
_ID = "u?ids?|no|nr|num|number|code"
_GROUPS = re.compile(
    rf"(group|patient|subject|participant|specimen|患者|病人)s?({_ID}|name|编号)?"
    rf"|(lesion|person|individual|animal|object|case|study|slide|video|writer|donor)({_ID})"
)
_BATCHES = re.compile(rf"batch({_ID})?|lot({_ID})")
_MOST_NAMED = 12  # columns in a message
_INDEXES = re.compile(r"(unnamed\d*|indexlevel\d|index|idx|id|imageid|imgid|no|nr|row|rowid|n|序号|编号)?")
_INVISIBLE = {0xA0: " ", 0x202F: " ", 0x200B: "", 0xFEFF: ""}


class NoGroupColumnError(DataError):
    """A table lacks the column that `--group-column` names. Another table in its folder may have it."""


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _best(header: Sequence[str], words: str) -> int | None:
    names = [_plain(name) for name in header]
    return next((names.index(word) for word in words.split() if word in names), None)


def label_column(header: Sequence[str]) -> int | None:
    return _best(header, _LABELS)


def file_column(header: Sequence[str]) -> int | None:
    return _best(header, _FILES)


def is_split(name: str) -> bool:
    """Whether a column of this name surely gives parts. A bare `train` may be a class, so it does not."""
    return bool(_SPLITS.fullmatch(_plain(name))) or (
        flagged_part(name) is not None and not is_plain_part(name)
    )


def may_be_split(name: str) -> bool:
    return _POSSIBLE_SPLITS.fullmatch(_plain(name)) is not None


def gives_parts_or_groups(name: str) -> bool:
    plain = _plain(name)
    return is_split(name) or any(kind.fullmatch(plain) for kind in (_POSSIBLE_SPLITS, _GROUPS, _BATCHES))


def group_columns(options: ReadOptions, header: Sequence[str], width: int, where: str) -> list[int]:
    """The column that `--group-column` means, or else those whose names plainly say that they are groups."""
    label = _find(options.label_column, header, width)
    if options.group_column is None:
        names = {column: _plain(name) for column, name in enumerate(header) if column != label}
        # Batches cut across patients, so the two together would chain all images into one group.
        batches = [column for column, name in names.items() if _BATCHES.fullmatch(name)]
        return [column for column, name in names.items() if _GROUPS.fullmatch(name)] or batches
    if not options.asks_for_groups:
        return []
    column = _find(options.group_column, header, width)
    if column is None:
        raise NoGroupColumnError(_no_column("--group-column", options.group_column, header, width, where))
    if column == label:
        raise DataError(f"--group-column and --label-column name the same column of {where}. Change one.")
    return [column]


def group_kind(name: str) -> str:
    """What `patient`, `patient_id` and `Patient ID` have in common."""
    return re.sub(rf"s?({_ID})?$", "", _plain(name), count=1)


def is_index(name: str) -> bool:
    """Whether a column of this name only numbers the rows. pandas leaves that one unnamed."""
    return _INDEXES.fullmatch(_plain(name)) is not None


def may_hold_labels(name: str) -> bool:
    """False for a column whose name says that it holds row numbers, parts or file names."""
    files = file_column([name]) is not None and _plain(name) != "name"
    return not (is_index(name) or files or is_split(name) or _plain(name) in ("part", "usage", "dataset"))


def chosen_column(options: ReadOptions, header: Sequence[str], width: int, where: str) -> int | None:
    """The column that `--label-column` means; None for "none"."""
    column = _find(options.label_column, header, width)
    if column is None and str(options.label_column).strip().casefold() != "none":
        raise DataError(_no_column("--label-column", options.label_column, header, width, where))
    return column


def _find(choice: str | int | None, header: Sequence[str], width: int) -> int | None:
    if choice is None:
        return None
    asked = str(choice).strip().casefold()
    names = [name.casefold() for name in header]
    if asked.isdecimal() and 1 <= int(asked) <= width:
        return int(asked) - 1
    if asked in names:
        return names.index(asked)
    if _plain(asked) and (column := _best(header, _plain(asked))) is not None:
        return column
    return {"first": 0, "last": width - 1}.get(asked)


def _no_column(option: str, choice: str | int | None, header: Sequence[str], width: int, where: str) -> str:
    names = [name for name in header if name]
    half = _MOST_NAMED // 2
    if len(names) > _MOST_NAMED:
        found = f"Its columns are {quoted(names[:half])} ... {quoted(names[-half:])}"
    else:
        found = f"Its columns are {quoted(names)}" if names else "It has no header"
    return (
        f'{where} has no column "{choice}". {found}. Give {option} a name from the header, '
        f"a number from 1 to {width}, first, last or none."
    )


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def undecided(where: str, names: Sequence[str]) -> DataError:
    return DataError(
        f"{where}: the labels could be in column {' or '.join(names[:6])}. Say which with --label-column."
    )


def visible(label: str) -> str:
    return label.translate(_INVISIBLE).strip()


def tidy_labels(labels: list[str]) -> list[str]:
    """Undo what saving and pasting do to labels: invisible characters, and `7.0` or `7.000e+00` for `7`."""
    plain = {label: visible(label) for label in set(labels)}
    labels = list(map(plain.__getitem__, labels))
    distinct = set(labels) - {""}
    if not all(re.fullmatch(r"-?\d{1,9}([.,]0+|([.,]\d+)?[eE]\+\d\d)", label) for label in distinct):
        return labels
    numbers = {label: float(label.replace(",", ".")) for label in distinct}
    if len(set(numbers.values())) < len(numbers) or not all(map(float.is_integer, numbers.values())):
        return labels
    return [str(int(numbers[label])) if label else "" for label in labels]
