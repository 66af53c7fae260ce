"""Random protobuf messages, and damage to good ones: a field at a time, or a byte at a time."""

from google.protobuf.descriptor import FieldDescriptor as Field

from support.fuzz.calls import FLOATS, INTS, TEXTS
from support.fuzz.target import serialized
from tensorwire_api import dtypes

NAMES = ["a", "b", "c"]
_BY_FIELD = {
    "name": NAMES,
    "outputs": NAMES,
    "dtype": [*map(dtypes.name, dtypes.ALL), ""],
    "device": ["cpu:0", "cpu:1", ""],
    "op": ["add", "sum", "getitem", "setitem", "unstack", "sync", "release", "ones"],
    "integer": [str(sign * each) for each in [0, 1, 2, *INTS] for sign in (1, -1)],
}
_RANGES = {
    Field.CPPTYPE_INT32: range(-(2**31), 2**31),
    Field.CPPTYPE_ENUM: range(2**31),
    Field.CPPTYPE_UINT32: range(2**32),
    Field.CPPTYPE_INT64: range(-(2**63), 2**63),
    Field.CPPTYPE_UINT64: range(2**64),
}


def _scalar(rng, field):
    if field.cpp_type in _RANGES:
        value = rng.randint(-1, 6) if rng.random() < 0.8 else rng.choice(INTS) * rng.choice([1, -1])
        allowed = _RANGES[field.cpp_type]
        return min(max(value, allowed.start), allowed.stop - 1)
    if field.type == Field.TYPE_BYTES:
        return rng.randbytes(rng.choice([0, 1, 4, 8, 16, 48]))
    if field.type == Field.TYPE_STRING:
        return rng.choice(_BY_FIELD.get(field.name, TEXTS) if rng.random() < 0.85 else TEXTS)
    return rng.random() < 0.5 if field.type == Field.TYPE_BOOL else rng.choice(FLOATS)


def _change(rng, message, field, depth):
    """Set a field, or add an item to it."""
    held = getattr(message, field.name)
    if field.message_type is None:
        if hasattr(held, "insert"):
            held.insert(rng.randint(0, len(held)), _scalar(rng, field))
        else:
            setattr(message, field.name, _scalar(rng, field))
        return
    if field.message_type.GetOptions().map_entry:
        key = rng.choice(["x", "x1", "x2", "shape", "index", "re", "im", ""])
        if (value := field.message_type.fields_by_name["value"]).message_type is None:
            held[key] = _scalar(rng, value)
            return
        held = held[key]
    elif hasattr(held, "add"):
        held = held.add()
    held.SetInParent()
    fill(rng, held, depth - 1)


def fill(rng, message, depth=4):
    """Give a message random fields."""
    fields = list(message.DESCRIPTOR.fields) * (depth > 0)
    for field in rng.sample(fields, len(fields)):
        if rng.random() < 0.7 and not (
            field.containing_oneof and message.WhichOneof(field.containing_oneof.name)
        ):
            for _ in range(
                rng.randint(1, 3) if hasattr(getattr(message, field.name), "sort") else 1
            ):
                _change(rng, message, field, depth)
    return message


def _parts(message):
    yield message
    for field, held in message.ListFields():
        if field.message_type is None:
            continue
        if field.message_type.GetOptions().map_entry:
            held = [held[key] for key in sorted(held) if hasattr(held[key], "ListFields")]
        for part in [held] if hasattr(held, "ListFields") else held:
            yield from _parts(part)


def mutate(rng, message):
    """Change, clear or shorten one field, at any depth."""
    part = rng.choice([each for each in _parts(message) if each.DESCRIPTOR.fields])
    field = rng.choice([*part.DESCRIPTOR.fields, *(field for field, _ in part.ListFields())])
    held = getattr(part, field.name)
    if hasattr(held, "sort") and held and rng.random() < 0.5:
        del held[rng.randrange(len(held))]
    elif rng.random() < 0.15:
        part.ClearField(field.name)
    else:
        _change(rng, part, field, 3)


def garbled(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(data))
        stop = start + rng.choice([0, 1, 1, 1, 1, 4, len(data)])
        length = len(data[start:stop])
        data[start:stop] = rng.choice(
            [rng.randbytes(length), rng.randbytes(length), b"\xff" * 10, b"", data[start:stop] * 2]
        )
    return bytes(data)


def damaged(rng, message):
    """The bytes of a message, with wrong fields or wrong bytes, or of none of it."""
    kind = rng.random()
    if kind < 0.7 and message.DESCRIPTOR.fields:
        for _ in range(rng.randint(1, 3)):
            mutate(rng, message)
        return serialized(message)
    if kind < 0.95:
        return garbled(rng, serialized(message))
    return rng.randbytes(rng.choice([0, 1, 2, 5, 40]))
