"""Telling train, validation and test apart by name."""

import re

from tellapart.core.dataset import Part

PART_NAMES = {Part.TRAIN: "train", Part.VALIDATION: "validation", Part.TEST: "test"}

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


def part_named(name: str) -> Part | None:
    """The part that this name means and nothing else: `Train`, `test_set`; but not `test tube`."""
    match = _ALONE.fullmatch(name.lower())
    return _PARTS[match[1]] if match else None


def part_within(name: str) -> Part | None:
    """The part that a longer name mentions last, as `mnist_train.csv` and `mnistTest.csv` do."""
    words = _WITHIN.findall(_spaced(name))
    return _PARTS[words[-1]] if words else None


def family(name: str) -> str:
    """What the files of one dataset share: the name without its part, its numbers and its suffixes."""
    return " ".join(re.findall(r"[^\W\d_]+", _WITHIN.sub("", _spaced(name).split(".")[0])))


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[xXyY])(?=train|test|val)", " ", name).lower()
