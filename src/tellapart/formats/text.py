"""Bytes as text."""

import re

from tellapart.core.errors import DataError

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def encoding_of(data: bytes, asked: str | None) -> str:
    if asked:
        return asked
    if data.isascii() and b"\0" not in data:
        return "utf-8"
    import chardet

    # A few class names are too little text to tell code pages apart, so the detector is offered only one.
    # Chinese characters are pairs of high bytes; Western accents mostly stand alone.
    runs = re.findall(rb"[\x80-\xff]+", data[:200_000])
    page = "cp1252" if 3 * sum(len(run) == 1 for run in runs) > len(runs) else "gb18030"
    found = chardet.detect(
        data, include_encodings=[*_UNICODE, page], no_match_encoding=page, max_bytes=len(data)
    )
    return found["encoding"] or "utf-8"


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


def not_text(source: str, encoding: str) -> DataError:
    return DataError(
        f"{source} is not valid {encoding} text. Save it as UTF-8, or name its encoding, "
        "such as --encoding gbk, cp1252 or shift_jis."
    )
