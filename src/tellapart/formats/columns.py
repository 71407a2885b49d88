"""What a column holds, going by its name."""

import re
from collections.abc import Sequence

from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions

# In order of preference.
_LABELS = """
    label labels labelname classname class classes category categoryname target y digit character species
    breed classid labelid categoryid classlabel finelabel emotion diagnosis tag type kind text
    标签 標籤 类别 類別 分类 类 ラベル 라벨 klasse kategorie classe étiquette clase etiqueta метка класс"""
_FILES = """
    file filename filepath path imagepath imgpath imagefile imagename imgname fname image img images
    source photo picture imageid imgid id idcode name 文件名 文件 路径 图片 图像
    datei dateiname fichier archivo"""
_PARTS = "split part usage set subset dataset partition"
_INDEXES = re.compile(r"(unnamed\d*|indexlevel\d|index|idx|id|imageid|imgid|no|nr|row|rowid|n|序号|编号)?")
_INVISIBLE = {0xA0: " ", 0x202F: " ", 0x200B: "", 0xFEFF: ""}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _best(header: Sequence[str], words: str) -> int | None:
    names = [_plain(name) for name in header]
    return next((names.index(word) for word in words.split() if word in names), None)


def label_column(header: Sequence[str]) -> int | None:
    return _best(header, _LABELS)


def file_column(header: Sequence[str]) -> int | None:
    return _best(header, _FILES)


def part_column(header: Sequence[str]) -> int | None:
    return _best(header, _PARTS)


def is_index(name: str) -> bool:
    """Whether a column of this name only numbers the rows. pandas leaves that one unnamed."""
    return _INDEXES.fullmatch(_plain(name)) is not None


def may_hold_labels(name: str) -> bool:
    """False for a column whose name says that it holds row numbers, parts or file names."""
    files = file_column([name]) is not None and _plain(name) != "name"
    return not (is_index(name) or files or part_column([name]) is not None)


def chosen_column(options: ReadOptions, header: Sequence[str], width: int, where: str) -> int | None:
    """The column that `--label-column` means; None for "none"."""
    asked = str(options.label_column).strip().casefold()
    names = [name.casefold() for name in header]
    ends = {"first": 0, "last": width - 1, "none": None}
    if asked.isdecimal() and 1 <= int(asked) <= width:
        return int(asked) - 1
    if asked in names:
        return names.index(asked)
    if asked in ends:
        return ends[asked]
    raise DataError(
        f'{where} has no column "{options.label_column}". Give --label-column a name from the header, '
        f"a number from 1 to {width}, first, last or none."
    )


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
