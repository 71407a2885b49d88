"""TensorFlow's `Example` message, described to protobuf so that TensorFlow is not needed."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_KINDS = {"bytes_list": _Field.TYPE_BYTES, "float_list": _Field.TYPE_FLOAT, "int64_list": _Field.TYPE_INT64}


def _describe() -> Any:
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
