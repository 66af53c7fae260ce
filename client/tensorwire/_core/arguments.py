"""A call's arguments, in the three forms that dispatch needs.

Flattening is the quick one: it gives the key of the call's form, the words that fill the template's
holes, the operands and the bounds. It takes only plain values and raises `UnusualError` at the
rest, which `plain` then converts.
`placeholders` is for a call that is not in the cache. It must find the same holes, in that order.
"""

from __future__ import annotations

import array
import collections
import enum
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tensorwire._core.handle import Handle, download
from tensorwire._session.device import Device
from tensorwire_api import limits
from tensorwire_api.errors import DTypeError, IndexOutOfRangeError
from tensorwire_api.schema.argtypes import Role
from tensorwire_api.schema.forms import WORD_MAX, WORD_MIN
from tensorwire_api.schema.signature import OpParameter
from tensorwire_api.schema.spec import Scalar, int_class
from tensorwire_api.wire.templates import float_to_word

SEQUENCES = (list, tuple, range, collections.deque, array.array)
"""Python's containers that may hold an operand's numbers."""
_SCALARS: tuple[type, ...] = (bool, int, float, complex)
_SETTINGS = (Role.SETTING, Role.TEXT, Role.DEVICE)
_SETTING_DEPTH = 4
_MOST_ITEMS = 2 * limits.DIMENSIONS.value + 1  # an int and a None for each axis, and `...`
_ONLY_INTS = frozenset([int])
_OPERAND = Role.OPERAND  # looking up an enum's member takes 0.1 us
_BY_VALUE = (np.dtype, type, enum.Enum)


class UnusualError(Exception):
    """An argument needs `plain` first."""


def is_array_like(value: Any) -> bool:
    """Whether a value is uploaded when it stands where a tensor should."""
    return isinstance(value, (Handle, *SEQUENCES)) or hasattr(type(value), "__array__")


def setting_key(value: Any, depth: int = _SETTING_DEPTH) -> Any:
    """A key that tells apart 1, 1.0 and True, and 0.0 from -0.0."""
    kind = type(value)
    if kind is int or kind is str or value is None:
        return value
    if kind is bool:
        return kind, value
    if kind is tuple or kind is list:
        if depth and len(value) <= limits.SEQUENCE_ITEMS.value:
            if _ONLY_INTS.issuperset(map(type, value)):  # a shape or axes, with no call an item
                return (kind, *value)
            return (kind, *[setting_key(item, depth - 1) for item in value])
    elif isinstance(value, _BY_VALUE):
        return kind, value
    elif kind is float or kind is complex or isinstance(value, np.generic):
        return kind, repr(value)
    elif isinstance(value, Handle | np.ndarray | range):
        raise UnusualError
    return object()  # never found in the cache, so inference sees it, and will probably refuse it


def flatten_operand(
    kind: type,
    parameter: OpParameter,
    value: Any,
    key: list[Any],
    words: list[Any],
    slots: list[Any],
) -> None:
    """Add an argument that may hold tensors to a call's key, words and operands."""
    given = type(value)
    if given is kind:
        key.append(value._spec.kind)
        words.append(value._id)
    elif given in _SCALARS and parameter.role is _OPERAND:
        if given is float:
            key.append(float)
            words.append(float_to_word(value))
        elif given is complex:
            key.append(complex)
            words += float_to_word(value.real), float_to_word(value.imag)
        elif WORD_MIN <= value <= WORD_MAX:
            key.append(bool if given is bool else int_class(value))
            words.append(int(value))
        else:
            key.append((int, value))
            return
    elif parameter.type.sequence and given in (tuple, list):
        limits.SEQUENCE_ITEMS.check(len(value))
        if any(type(item) is not kind and _needs_converting(item) for item in value):
            raise UnusualError
        key.append((given, len(value), None))
        for item in value:
            flatten_operand(kind, parameter, item, key, words, slots)
        return
    elif _needs_converting(value):
        raise UnusualError
    else:
        key.append((None, setting_key(value)))
        return
    slots.append(value)


def _needs_converting(value: Any) -> bool:
    return is_array_like(value) or (isinstance(value, _SCALARS) and type(value) not in _SCALARS)


def flatten_lengths(value: Any, key: list[Any], words: list[Any], bounds: list[int]) -> None:
    """The same for a shape or a count. Its ints are bounds, whose places go in the key."""
    several = isinstance(value, tuple | list) and len(value) <= limits.SEQUENCE_ITEMS.value
    for item in value if several else (value,):
        whole = type(item) is int or (isinstance(item, int | np.integer) and type(item) is not bool)
        if whole and WORD_MIN <= (item := int(item)) <= WORD_MAX:
            key.append(int)
            words.append(item)
            bounds.append(item)
        else:
            key.append(setting_key(item, _SETTING_DEPTH - 1))
    key.append(tuple if several else slice)  # ends the argument


def basic_index(index: Any) -> tuple[int | None, Sequence[int]]:
    """A number that says what each item of an index is, and the index's bounds.

    The number is None unless the items are all ints, slices of ints, None or `...`.
    """
    if type(index) is not tuple:
        index = (index,)
    elif len(index) > _MOST_ITEMS:
        return None, ()
    pattern, bounds = 0, []
    for item in index:
        pattern *= 12
        if type(item) is int:
            pattern += 1
            bounds.append(item)
        elif type(item) is slice:
            pattern += 4
            if item.start is not None:
                pattern += 1
                bounds.append(item.start)
            if item.stop is not None:
                pattern += 2
                bounds.append(item.stop)
            if item.step is not None:
                pattern += 4
                bounds.append(item.step)
        elif item is None or item is Ellipsis:
            pattern += 2 if item is None else 3
        else:
            return None, ()
    for bound in bounds:
        if type(bound) is not int or not WORD_MIN <= bound <= WORD_MAX:
            return None, ()
    return pattern, bounds


def flatten_index(
    kind: type, index: Any, key: list[Any], words: list[Any], slots: list[Any], bounds: list[int]
) -> None:
    """The same for an index."""
    pattern, found = basic_index(index)
    if pattern is not None:
        key.append(pattern)
        words += found
        bounds += found
        return
    for item in index if type(index) is tuple else (index,):
        given = type(item)
        if given is int or given is slice or item is None or item is Ellipsis:
            pattern, found = basic_index(item)
            if pattern is None:
                raise UnusualError
            key.append(pattern)
            words += found
            bounds += found
        elif given is kind:
            key.append(item._spec.kind)
            words.append(item._id)
            slots.append(item)
        elif given is bool:
            key.append((bool, item))
        else:
            raise UnusualError
    key.append(slice)  # ends the index


def plain(parameter: OpParameter, value: Any, upload: Callable[[Any], Any]) -> Any:
    """An argument that `UnusualError` cannot be raised for, with array-likes uploaded."""
    if parameter.role in _SETTINGS:
        return _plain_setting(value, _SETTING_DEPTH)
    if parameter.role is Role.INDEX:
        items = value if isinstance(value, tuple) else (value,)
        return tuple(_plain_index_item(item, upload) for item in items)
    if parameter.type.sequence and isinstance(value, tuple | list):
        return [_plain_operand(item, upload) for item in value]
    return _plain_operand(value, upload)


def _plain_operand(value: Any, upload: Callable[[Any], Any]) -> Any:
    if is_array_like(value):
        return upload(value)
    return next((kind(value) for kind in _SCALARS if isinstance(value, kind)), value)


def _plain_setting(value: Any, depth: int) -> Any:
    if isinstance(value, Handle):  # a length or a shape that was computed
        small = value._spec.ndim < 2 and value._spec.size <= limits.DIMENSIONS.value
        return download(value).tolist() if small else value._spec
    if isinstance(value, np.ndarray):
        limits.SEQUENCE_ITEMS.check(value.size)
        return _plain_setting(value.tolist(), depth - 1) if depth else object()
    if isinstance(value, range):
        return tuple(value[: limits.SEQUENCE_ITEMS.value + 1])
    if isinstance(value, tuple | list) and depth and len(value) <= limits.SEQUENCE_ITEMS.value:
        items = [_plain_setting(item, depth - 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def _plain_index_item(item: Any, upload: Callable[[Any], Any]) -> Any:
    if item is None or item is Ellipsis:
        return item
    if isinstance(item, bool | np.bool_):
        return bool(item)
    if isinstance(item, slice):
        return slice(*map(_plain_bound, (item.start, item.stop, item.step)))
    if isinstance(item, list | tuple | range) and _is_empty(item):
        return upload(np.asarray(item, "int64"))  # NumPy would take an empty list for floats
    if is_array_like(item) and not isinstance(item, np.generic):
        return upload(item)
    if not hasattr(item, "__index__"):
        raise IndexOutOfRangeError(
            "an index takes integers, slices, None, ... and arrays, but not {type}",
            type=type(item).__name__,
        )
    if not WORD_MIN <= operator.index(item) <= WORD_MAX:
        raise IndexOutOfRangeError("index {index} is out of range for any axis", index=item)
    return operator.index(item)


def _is_empty(items: Any) -> bool:
    for _ in range(limits.DIMENSIONS.value):
        if not isinstance(items, list | tuple | range) or not items:
            break
        items = items[0]
    return isinstance(items, list | tuple | range) and not items


def _plain_bound(bound: Any) -> int | None:
    if bound is None:
        return None
    if not hasattr(bound, "__index__"):
        raise DTypeError(
            "a slice takes integers or None, but not {type}", type=type(bound).__name__
        )
    return min(max(operator.index(bound), WORD_MIN), WORD_MAX)


def placeholders(parameter: OpParameter | None, value: Any, slots: Iterator[int]) -> Any:
    """A plain argument as a declaration sees it, with a numbered spec for each hole."""
    if isinstance(value, Handle):
        return value._spec.in_slot(next(slots))
    if isinstance(value, Device):
        return value.name if parameter and parameter.role is Role.DEVICE else value
    if parameter is None or parameter.role in _SETTINGS:
        return value
    if type(value) in (tuple, list) and (parameter.type.sequence or parameter.role is Role.INDEX):
        return type(value)(placeholders(parameter, item, slots) for item in value)
    if parameter.role is Role.OPERAND and type(value) in _SCALARS:
        if type(value) is not int or WORD_MIN <= value <= WORD_MAX:
            return Scalar(value, next(slots))
    return value
