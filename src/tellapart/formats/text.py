"""Bytes as text."""

import os
import re
from collections.abc import Iterable

from tellapart.core.errors import DataError
from tellapart.core.files import ESCAPES

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp1252"]
_NOT_ASCII = re.compile(rb"(?:[\x80-\xff][@-\xff]?)++")  # a character's second byte may look like a letter


def encoding_of(data: bytes, asked: str | None) -> str:
    if asked or (data.isascii() and b"\0" not in data):
        return asked or "utf-8"
    import chardet

    # chardet expects prose. It takes a few GBK labels, repeated among file names, for cp1252.
    sample = data if b"\0" in data else b" ".join(dict.fromkeys(_NOT_ASCII.findall(data))) + b" "
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def decode_text(data: bytes, asked: str | None, source: str) -> str:
    encoding = encoding_of(data, asked)
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeError as error:
        raise not_text(source, encoding) from error


def decode_names(names: list[bytes], asked: str | None, source: str) -> list[str]:
    """Decode short texts together, which gives the detector more to go on."""
    wide = asked and len("aa".encode(asked)) - len("a".encode(asked)) > 1  # never the encoding of file names
    together = b"\n".join(names)
    encoding = encoding_of(together, None if wide else asked)
    try:
        return [name.decode(encoding) for name in names]
    except UnicodeError as error:
        raise not_text(source, encoding) from error


def mend_names(names: Iterable[str], asked: str | None, source: str) -> dict[str, str]:
    """The text of those names on disk that are not in the system's encoding, and so came with escapes."""
    garbled = sorted({name for name in names if ESCAPES.search(name)})
    return dict(zip(garbled, decode_names(list(map(os.fsencode, garbled)), asked, source), strict=True))


def not_text(source: str, encoding: str) -> DataError:
    return DataError(
        f"{source} is not valid {encoding} text. Save it as UTF-8, or name its encoding, "
        "such as --encoding gbk, cp1252 or shift_jis."
    )
