"""An item in a form that can go from a fetcher to the planner's feeds."""

import pickle
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from typing import Any

from itemadapter import ItemAdapter, is_item

_DEEPEST = 50
_INTEGERS = range(-(2**63), 2**64)  # MessagePack's


def pickled(item: Any) -> bytes | dict[str, Any]:
    """Feeds choose items, columns and serializers by class. Only a process's own child may send a pickle."""
    with suppress(Exception):  # an item may hold anything, and its classes may raise anything
        return pickle.dumps(item)
    return plain(item)


def plain(item: Any, depth: int = 0) -> dict[str, Any]:
    """Data that can always be sent. The planner will not know the class, so its serializers apply here."""
    adapter, fields = ItemAdapter(item), {}
    for name, value in adapter.items():
        serializer = adapter.get_field_meta(name).get("serializer")
        fields[_text(name)] = _value(serializer(value) if serializer else value, depth + 1)
    return fields


def _value(value: Any, depth: int) -> Any:
    if isinstance(value, Enum):
        return _value(value.value, depth)
    if value is None or type(value) in (bool, bytes) or (type(value) is int and value in _INTEGERS):
        return value
    if isinstance(value, float):
        return float(value)
    if isinstance(value, str) or depth > _DEEPEST:
        return _text(value)
    if is_item(value) or isinstance(value, Mapping):
        return plain(value if is_item(value) else dict(value), depth)
    if isinstance(value, list | tuple | set | frozenset):
        return [_value(each, depth + 1) for each in value]
    return _text(value.isoformat() if hasattr(value, "isoformat") else value)


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode()
