"""What a column holds, going by its name or by an option."""

import re
from collections.abc import Sequence

from tellapart.core.errors import DataError
from tellapart.formats.ambiguity import AmbiguousDataError, Remedy
from tellapart.formats.labels import quoted
from tellapart.formats.options import ReadOptions, names_a_column
from tellapart.formats.parts import flagged_part, is_plain_part

# In order of preference.
_LABELS = """
    label labels labelname classname class classes category categoryname target classid labelid categoryid
    classlabel finelabel groundtruth 标签 標籤 类别 類別 分类 类 ラベル 라벨 klasse kategorie classe étiquette
    clase etiqueta метка класс""".split()  # noqa: SIM905
# A table may well have several of these, and then none is preferred.
_LIKELY_LABELS = "y digit character species breed emotion diagnosis dx choice tag tags type kind".split()  # noqa: SIM905
_FILES = """
    file filename filepath path imagepath imgpath imagefile imagename imgname fname image img images
    source photo picture imageid imgid id idcode name 文件名 文件 路径 图片 图像
    datei dateiname fichier archivo""".split()  # noqa: SIM905
_SPLITS = re.compile(r"(data|dataset|traintest)?(split|partition|subset)s?(name|type)?|set|traintest|划分")
_POSSIBLE_SPLITS = re.compile(r"part|usage|dataset|phase|fold|cohort")  # these often mean something else
_ID = "u?ids?|no|nr|num|number|code"
_GROUPS = re.compile(
    rf"(group|patient|subject|participant|specimen|患者|病人)s?({_ID}|name|编号)?"
    rf"|(lesion|person|individual|animal|object|case|study|slide|video|writer|donor)({_ID})"
)
_BATCHES = re.compile(rf"batch({_ID})?|lot({_ID})")
_INDEXES = re.compile(r"(unnamed\d*|indexlevel\d|index|idx|id|imageid|imgid|no|nr|row|rowid|n|序号|编号)?")
_MEASUREMENTS = re.compile(
    r"(roi|bbox|box)?[xy](\d|min|max|cent(er|re))?|(image|img)?(width|height)|[wh]|b?box|channels|filesize|bytes"
    r"|\w*(url|md5|sha\d*|hash)|date|time(stamp)?|(created|updated)at|leadtime|annotat(or|ionid)"
)
_MOST_NAMED = 12  # columns in a message


class NoColumnError(DataError):
    """A table lacks the column that an option names. Another table in its folder may have it."""


def plain(name: str) -> str:
    """In lower case, without spaces or signs."""
    return re.sub(r"[\W_]", "", name.casefold())


def _named(header: Sequence[str], words: Sequence[str]) -> list[int]:
    names = [plain(name) for name in header]
    return [names.index(word) for word in words if word in names]


def is_label(name: str) -> bool:
    return plain(name) in _LABELS


def is_vague(name: str) -> bool:
    """Whether a column of this name holds the labels only if no other could."""
    return plain(name) in ("y", "type", "kind")


def label_columns(header: Sequence[str]) -> list[int]:
    """The one column whose name plainly says labels, or else all whose names suggest it."""
    is_point = bool(_named(header, ["x"]))
    likely = [word for word in _LIKELY_LABELS if word != "y" or not is_point]
    return _named(header, _LABELS)[:1] or _named(header, likely)


def label_column(header: Sequence[str]) -> int | None:
    return next(iter(label_columns(header) or _named(header, ["y", "text"])), None)


def file_columns(header: Sequence[str]) -> list[int]:
    """The likeliest first."""
    return _named(header, _FILES)


def is_split(name: str) -> bool:
    """Whether a column of this name surely gives parts. A bare `train` may be a class, so it does not."""
    is_flag = flagged_part(name) is not None and not is_plain_part(name)
    return is_flag or bool(_SPLITS.fullmatch(plain(name)))


def may_be_split(name: str) -> bool:
    return _POSSIBLE_SPLITS.fullmatch(plain(name)) is not None


def gives_parts_or_groups(name: str) -> bool:
    gives_groups = any(kind.fullmatch(plain(name)) for kind in (_GROUPS, _BATCHES))
    return gives_groups or is_split(name) or may_be_split(name)


def group_columns(options: ReadOptions, header: Sequence[str], where: str) -> list[int]:
    """The column that `--group-column` means, or else those whose names plainly say that they are groups."""
    taken = [find_column(choice, header) for choice in (options.label_column, options.split_column)]
    if options.group_column is None:
        names = {column: plain(name) for column, name in enumerate(header) if column not in taken}
        # Batches cut across patients, so the two together would chain all images into one group.
        batches = [column for column, name in names.items() if _BATCHES.fullmatch(name)]
        return [column for column, name in names.items() if _GROUPS.fullmatch(name)] or batches
    column = chosen_column(options, header, where, "group_column")
    if column is not None and column == taken[0]:
        raise DataError(f"--group-column and --label-column name the same column of {where}. Change one.")
    return [] if column is None else [column]


def group_kind(name: str) -> str:
    """What `patient`, `patient_id` and `Patient ID` have in common."""
    return re.sub(rf"s?({_ID})?$", "", plain(name), count=1)


def is_index(name: str) -> bool:
    """Whether a column of this name only numbers the rows. pandas leaves that one unnamed."""
    return _INDEXES.fullmatch(plain(name)) is not None


def may_hold_labels(name: str) -> bool:
    """False for a column whose name says that it holds row numbers, parts, file names or measurements."""
    files = bool(file_columns([name])) and plain(name) != "name"
    parts = is_split(name) or plain(name) in ("part", "usage", "dataset")
    return not (is_index(name) or files or parts or _MEASUREMENTS.fullmatch(plain(name)))


def chosen_column(
    options: ReadOptions, header: Sequence[str], where: str, option: str = "label_column"
) -> int | None:
    """The column that the option means; None if it is "none" or was not given."""
    choice = getattr(options, option)
    column = find_column(choice, header)
    if column is not None or not names_a_column(choice):
        return column
    names, half = [name for name in header if name], _MOST_NAMED // 2
    if len(names) > _MOST_NAMED:
        found = f"Its columns are {quoted(names[:half])} ... {quoted(names[-half:])}"
    else:
        found = f"Its columns are {quoted(names)}" if names else "It has no header"
    raise NoColumnError(
        f'{where} has no column "{choice}". {found}. Give --{option.replace("_", "-")} a name from the '
        f"header, a number from 1 to {len(header)}, first, last or none."
    )


def find_column(choice: str | int | None, header: Sequence[str]) -> int | None:
    if not names_a_column(choice):
        return None
    asked = str(choice).strip().casefold()
    names = [name.casefold() for name in header]
    if asked.isdecimal() and 1 <= int(asked) <= len(header):
        return int(asked) - 1
    if asked in names:
        return names.index(asked)
    if plain(asked) and (alike := _named(header, [plain(asked)])):
        return alike[0]
    return {"first": 0, "last": len(header) - 1}.get(asked)


def find_columns(choice: str | int | None, header: Sequence[str]) -> list[int]:
    """The one column that the choice means, or else the several of `A,B,C`. Empty if any is missing."""
    if (column := find_column(choice, header)) is not None:
        return [column]
    found = [find_column(name, header) for name in str(choice).split(",")]
    return [] if None in found else [column for column in found if column is not None]


def label_remedies(names: Sequence[str]) -> list[Remedy]:
    return [Remedy(f'take the labels from column "{name}"', ["--label-column", name]) for name in names[:4]]


def undecided(where: str, names: Sequence[str]) -> AmbiguousDataError:
    cause = f"{where}: the labels could be in column {' or '.join(names[:_MOST_NAMED])}."
    return AmbiguousDataError(cause, label_remedies(names))
