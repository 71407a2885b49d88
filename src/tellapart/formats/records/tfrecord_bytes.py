"""The bytes of a TFRecord file: a length, its checksum, an `Example` and its checksum, over and over."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tellapart.core.errors import DataError
from tellapart.core.limits import MAX_RECORD_BYTES
from tellapart.formats.storage.nodes import Node, reasons
from tellapart.formats.storage.stores import StoredBytes, compression_of, is_record_header, masked_crc, pieces

HEADER_BYTES, _FOOTER_BYTES = 12, 4
_Field = descriptor_pb2.FieldDescriptorProto
_KINDS = {"bytes_list": _Field.TYPE_BYTES, "float_list": _Field.TYPE_FLOAT, "int64_list": _Field.TYPE_INT64}


def _describe() -> Any:
    """TensorFlow's `Example` message, described to protobuf so that TensorFlow is not needed."""
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    feature = file.message_type.add(name="Feature", oneof_decl=[{"name": "kind"}])
    for number, (kind, value_type) in enumerate(_KINDS.items(), 1):
        values = file.message_type.add(name=kind)
        values.field.add(name="value", number=1, type=value_type, label=_Field.LABEL_REPEATED)
        feature.field.add(name=kind, number=number, type_name=f".{kind}", oneof_index=0)
    # On the wire, a map is a list of entries.
    entry = file.message_type.add(name="Entry")
    entry.field.add(name="key", number=1, type=_Field.TYPE_STRING)
    entry.field.add(name="value", number=2, type_name=".Feature")
    features = file.message_type.add(name="Features")
    features.field.add(name="feature", number=1, type_name=".Entry", label=_Field.LABEL_REPEATED)
    file.message_type.add(name="Example").field.add(name="features", number=1, type_name=".Features")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


_Example = _describe()


def parse_example(payload: bytes) -> dict[str, Any]:
    """Each feature that has values: a sequence of bytes, floats or integers."""
    features = {}
    for entry in _Example.FromString(payload).features.feature:
        feature = entry.value
        if (kind := feature.WhichOneof("kind")) and (values := getattr(feature, kind).value):
            features[entry.key] = values
    return features


def example_bytes(features: dict[str, bytes | list[int]]) -> bytes:
    example = _Example()
    for key, value in features.items():
        feature = example.features.feature.add(key=key).value
        if isinstance(value, bytes):
            feature.bytes_list.value.append(value)
        else:
            feature.int64_list.value.extend(value)
    return example.SerializeToString()


class Record(NamedTuple):
    where: str
    number: int  # from 1
    offset: int
    payload: bytes = b""

    def features(self) -> dict[str, Any]:
        try:
            return parse_example(self.payload)
        except DecodeError as error:
            raise self.fault("is not a tf.train.Example") from error

    def fault(self, problem: str) -> DataError:
        return DataError(f"{self.where}: record {self.number}, at offset {self.offset}, {problem}.")


def unpacked(node: Node) -> StoredBytes:
    """The file's content. If it cannot be decompressed to its end, the message says how far it got."""
    if not compression_of(node.read(16)):
        return StoredBytes.of(node)
    store, number, offset = StoredBytes(), 1, 0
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


def records(store: StoredBytes, where: str) -> Iterator[Record]:
    number, offset = 1, 0

    def damaged(problem: str) -> DataError:
        return Record(where, number, offset).fault(f"{problem}. Copy or download the file again")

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
    return b"".join(piece + struct.pack("<I", masked_crc(piece)) for piece in (length, payload))
