"""Bytes as text."""

import codecs
import os
import re
from collections.abc import Iterable
from contextlib import suppress

from tellapart.core.errors import DataError
from tellapart.core.files import ESCAPES

_READ = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp1252"]
# A few names are enough to suspect one of these, but not to be sure which. So they need --encoding.
_REFUSED = ["cp949", "cp932", "euc-jp", "big5", "cp866", "cp1251"]
_WESTERN = ("cp437", "cp1252")
_NOT_ASCII = re.compile(rb"(?:[\x80-\xff][@-\xff]?)++")  # a character's second byte may look like a letter
_ACCENTED_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][A-Za-z\x80-\xff]*+")
_LATIN = re.compile("[A-Za-zÀ-ÖØ-öø-ÿ]+")


def encoding_of(data: bytes, asked: str | None, source: str, in_zip: bool = False) -> str:
    """The zip specification says that names are CP437, but many programs write the local code page."""
    if asked:
        return asked
    wide = b"\0" in data
    if not wide:
        with suppress(UnicodeError):  # as nearly every file is. chardet takes 0.15 s of CPU to load and ask
            data.decode()
            return "utf-8"
    # chardet mixes up the Western code pages in zips: of 108 samples, it garbled 2 and refused at least 11.
    for encoding in _WESTERN if in_zip else ():
        if _reads_as_latin(data, encoding):
            return encoding
    import chardet

    # chardet expects prose, so it gets each label once, without the file names around it. Of 141 sample
    # lists and zips in nine encodings, it garbled 16 when given the whole, and none when given the labels.
    sample = data if wide else b"/".join(dict.fromkeys(_NOT_ASCII.findall(data))) + b"/"
    doubtful = [*_REFUSED, *_WESTERN] if in_zip else _REFUSED
    guess = chardet.detect(sample, include_encodings=[*_READ, *doubtful])["encoding"] or "utf-8"
    guess = codecs.lookup(guess).name
    if guess not in _READ or guess in doubtful:
        raise DataError(
            f"{source} is not UTF-8, and its encoding cannot be told for sure. Name it with --encoding: "
            "gbk or big5 for Chinese, cp932 for Japanese, cp949 for Korean, cp866 (zip) or cp1251 for "
            "Russian, cp850 (zip) or cp1252 for Western Europe."
        )
    return guess


def _reads_as_latin(data: bytes, encoding: str) -> bool:
    """Whether all that is not ASCII is an accent here and there in a word, as in "Käse"."""
    words = [word.decode(encoding, "replace") for word in set(_ACCENTED_WORD.findall(data))]
    plain = sum(letter.isascii() for word in words for letter in word)
    well_formed = (
        _LATIN.fullmatch(word) and (word[1:] == word[1:].lower() or word.isupper()) for word in words
    )
    return all(well_formed) and 2 * plain > sum(map(len, words))


def decode_text(data: bytes, asked: str | None, source: str) -> str:
    encoding = encoding_of(data, asked, source)
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeError as error:
        raise not_text(source, encoding) from error


def decode_names(
    names: list[bytes], asked: str | None, source: str, in_zip: bool = False
) -> tuple[list[str], str]:
    """The names, and their encoding. They are judged together, which gives the detector more to go on."""
    wide = asked and len("aa".encode(asked)) - len("a".encode(asked)) > 1  # never the encoding of file names
    encoding = encoding_of(b"\n".join(names), None if wide else asked, source, in_zip)
    try:
        return [name.decode(encoding) for name in names], encoding
    except UnicodeError as error:
        raise not_text(source, encoding) from error


def mend_names(names: Iterable[str], asked: str | None, source: str) -> dict[str, str]:
    """The text of those names on disk that are not in the system's encoding, and so came with escapes."""
    garbled = sorted({name for name in names if ESCAPES.search(name)})
    texts, _ = decode_names(list(map(os.fsencode, garbled)), asked, source)
    return dict(zip(garbled, texts, strict=True))


def not_text(source: str, encoding: str) -> DataError:
    return DataError(
        f"{source} is not valid {encoding} text. Save it as UTF-8, or name its encoding, "
        "such as --encoding gbk, cp1252 or shift_jis."
    )
