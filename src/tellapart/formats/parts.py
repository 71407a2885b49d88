"""Telling train, validation and test apart by name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from tellapart.core.dataset import Part

PART_NAMES = {Part.TRAIN: "train", Part.VALIDATION: "validation", Part.TEST: "test"}
EXCLUDED = len(Part)  # stands for a part while files are read; `read` then leaves those rows out

_WORDS = {
    Part.TRAIN: "train training 训练 訓練",
    Part.VALIDATION: "val valid validation validate dev eval evaluation publictest 验证 驗證",
    Part.TEST: "test testing t10k holdout privatetest 测试 測試",
}
_PARTS = {word: part for part, words in _WORDS.items() for word in words.split()}
_ANY = "|".join(sorted(_PARTS, key=len, reverse=True))
_FILLER = r"(?:[\W_\d]|sets?|data|images?|imgs?|split|seg|final|集|数据)*"
_ALONE = re.compile(f"{_FILLER}({_ANY}){_FILLER}")
_WITHIN = re.compile(f"(?<![a-z])({_ANY})(?:set|data|images)?(?![a-z])")
_EXCLUDING = re.compile(r"(exclude|ignore)d?|omit(ted)?|unused|排除")
_NEGATING = {"no", "non", "not", "非"}
_FLAG = re.compile(r"(?:(?:is|in|for|use for|used for) ?)?(.+?)(?: (?:mask|flag|sample|row))?")


def part_named(name: str) -> Part | None:
    """The part that this name means and nothing else: `Train`, `test_set`; but not `test tube`."""
    match = _ALONE.fullmatch(_one_spelling(name))
    return _PARTS[match[1]] if match else None


def part_within(name: str) -> Part | None:
    """The part that a longer name mentions last, as `mnist_train.csv` and `mnistTest.csv` do."""
    words = _WITHIN.findall(_spaced(name))
    return _PARTS[words[-1]] if words else None


def part_meant(value: str) -> int | None:
    """The `Part`, or EXCLUDED, that a value such as `test_A` stands for; None if that is unclear."""
    if (part := part_named(value)) is not None:
        return part
    words = _words(value)
    if _NEGATING.intersection(words):
        return None
    if any(map(_EXCLUDING.fullmatch, words)):
        return EXCLUDED
    mentioned = {_PARTS[word] for word in _WITHIN.findall(_spaced(value))}
    return mentioned.pop() if len(mentioned) == 1 else None


def is_plain_part(value: str) -> bool:
    """Whether this is a word for a part, or for excluded rows, and nothing more."""
    return part_named(value) is not None or _EXCLUDING.fullmatch(value.lower()) is not None


def looks_like_parts(values: Iterable[str]) -> bool:
    """Whether these are a split, though nothing says so: most mean a part, and one is its plain name."""
    counts = Counter(filter(None, values))
    if not any(map(is_plain_part, counts)):
        return False
    return 2 * sum(count for value, count in counts.items() if part_meant(value) is not None) > counts.total()


def flagged_part(name: str) -> int | None:
    """The `Part`, or EXCLUDED, that true means in a column named like `is_valid` or `test`."""
    match = _FLAG.fullmatch(" ".join(_words(name)))
    if match is None or not (is_plain_part(match[1]) or name.lower().startswith("is")):
        return None
    return part_meant(match[1])


def family(name: str) -> str:
    """What the files of one dataset share: the name without its part, its numbers and its suffixes."""
    return " ".join(re.findall(r"[^\W\d_]+", _WITHIN.sub("", _spaced(name).split(".")[0])))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", _spaced(name))


def _spaced(name: str) -> str:
    return _one_spelling(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[xXyY])(?=train|test|val)", " ", name))


def _one_spelling(name: str) -> str:
    name = re.sub(r"h[eo]ld[\W_]?(out|back)", "holdout", unicodedata.normalize("NFKC", name).lower())
    return re.sub(r"train[\W_]?val(id(ation)?)?(?![a-z])", "train", name)  # both, to be split later
