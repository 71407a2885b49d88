"""The framing of a TFRecord file: a length, its checksum, the payload and its checksum, over and over."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_RECORD_BYTES
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import Store, compression_of, is_record_header, masked_crc, pieces

HEADER_BYTES, _FOOTER_BYTES = 12, 4


class Record(NamedTuple):
    where: str
    number: int  # from 1
    offset: int
    payload: bytes

    def fault(self, problem: str) -> DataError:
        return DataError(f"{self.where}: record {self.number}, at offset {self.offset}, {problem}.")


def unpacked(node: Node) -> Store:
    """The file's content. If it cannot be decompressed to its end, the message says how far it got."""
    if not compression_of(node.read(16)):
        return Store.of(node)
    store, number, offset = Store(), 1, 0
    try:
        with reasons(node.source):
            for piece in pieces(node):
                store.add(piece)
    except DataError as error:
        with suppress(DataError):
            for record in records(store, node.source):
                number, offset = number + 1, offset + HEADER_BYTES + len(record.payload) + _FOOTER_BYTES
        raise DataError(f"{error} Reading stopped at record {number}, at offset {offset}.") from error
    return store


def records(store: Store, where: str) -> Iterator[Record]:
    number, offset = 1, 0

    def damaged(problem: str) -> DataError:
        return Record(where, number, offset, b"").fault(f"{problem}. Copy or download the file again")

    with store.open() as file:
        while header := file.read(HEADER_BYTES):
            if len(header) < HEADER_BYTES:
                raise damaged("is cut short")
            if not is_record_header(header):
                raise damaged("has a wrong checksum for its length")
            length = int.from_bytes(header[:8], "little")
            end = offset + HEADER_BYTES + length + _FOOTER_BYTES
            if length > MAX_RECORD_BYTES:
                raise damaged(f"claims {length:,} bytes, over the limit of {MAX_RECORD_BYTES >> 20} MB")
            if end > store.size:
                raise damaged("is cut short")
            payload = file.read(length)
            if masked_crc(payload) != int.from_bytes(file.read(_FOOTER_BYTES), "little"):
                raise damaged("has a wrong checksum")
            yield Record(where, number, offset, payload)
            number, offset = number + 1, end


def framed(payload: bytes) -> bytes:
    length = struct.pack("<Q", len(payload))
    return b"".join(
        [length, struct.pack("<I", masked_crc(length)), payload, struct.pack("<I", masked_crc(payload))]
    )
