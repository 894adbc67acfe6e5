"""The values of a saved Request's meta and cb_kwargs as JSON data, from which they come back as they were.

What JSON has no word for becomes {"$type": kind, "value": data}, with "class" if it is of the project's.
A class is only looked up among the modules that are already imported, so a job's files import nothing.
"""

import dataclasses
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from scrapy import Item

TYPE = "$type"
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, type] = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}
# By kind: the class, how to write one, and how to read it.
_SIMPLE: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "bytes": (bytes, lambda data: data.decode("latin-1"), lambda text: text.encode("latin-1")),
    "date": (date, date.isoformat, date.fromisoformat),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (timedelta, lambda t: [t.days, t.seconds, t.microseconds], lambda parts: timedelta(*parts)),
    "Decimal": (Decimal, str, Decimal),
    "UUID": (UUID, str, UUID),
    "Path": (type(Path()), str, Path),
}
_KINDS = {cls: kind for kind, cls in (_COLLECTIONS | _MAPPINGS).items()}
_KINDS |= {cls: kind for kind, (cls, _, _) in _SIMPLE.items()}


class CannotSave(Exception):
    pass


def imported(path: str) -> object:
    module, _, names = path.partition(":")
    found: object = sys.modules.get(module)
    for name in names.split("."):
        found = getattr(found, "__dict__", {}).get(name)  # a module's __getattr__ might import
    return found


def _field_names(cls: Any) -> list[str] | None:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return [field.name for field in cls.__attrs_attrs__] if hasattr(cls, "__attrs_attrs__") else None


def _kind_of_class(cls: object) -> str:
    if not isinstance(cls, type):
        return ""
    if issubclass(cls, Enum | Item):
        return "enum" if issubclass(cls, Enum) else "item"
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return "namedtuple"
    return "" if _field_names(cls) is None else "dataclass"


def _state(kind: str, value: Any) -> object:
    if kind == "dataclass":
        names = [*(_field_names(type(value)) or ()), *getattr(value, "__dict__", ())]
        return {name: getattr(value, name) for name in names if hasattr(value, name)}
    return value.value if kind == "enum" else dict(value) if kind == "item" else list(value)


def to_data(value: Any, where: str) -> Any:
    """Raises CannotSave, or RecursionError for a value that holds itself."""
    cls = type(value)
    if isinstance(value, str | int | float | None) and not isinstance(value, Enum):
        return value
    if cls is list:
        return [to_data(each, f"{where}[...]") for each in value]
    if cls is dict and TYPE not in value and all(type(name) is str for name in value):
        return {name: to_data(each, f"{where}[{name!r}]") for name, each in value.items()}
    kind = _KINDS.get(cls, "")
    if kind in _COLLECTIONS:
        members = to_data(list(value), where)  # a set's order differs between runs, and its key must not
        return {TYPE: kind, "value": members if cls is tuple else sorted(members, key=repr)}
    if kind in _MAPPINGS:
        return {TYPE: kind, "value": to_data(list(map(list, value.items())), where)}
    if cls is datetime and type(value.tzinfo) is ZoneInfo and value.tzinfo.key:
        return {TYPE: "zoned", "value": [value.isoformat(), value.tzinfo.key]}
    if kind and isinstance(getattr(value, "tzinfo", None), timezone | None):
        return {TYPE: kind, "value": _SIMPLE[kind][1](value)}
    if (kind := _kind_of_class(cls)) and imported(path := f"{cls.__module__}:{cls.__qualname__}") is cls:
        return {TYPE: kind, "class": path, "value": to_data(_state(kind, value), where)}
    raise CannotSave(f"{where} is of type {cls.__name__}")


def from_data(data: Any) -> Any:
    """Raises ValueError if a class is gone."""
    if isinstance(data, list):
        return list(map(from_data, data))
    if not isinstance(data, dict):
        return data
    if TYPE not in data:
        return {name: from_data(each) for name, each in data.items()}
    kind, value = data[TYPE], from_data(data["value"])
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](value)
    if kind in _MAPPINGS:
        return _MAPPINGS[kind](dict(value))
    if kind == "zoned":
        return datetime.fromisoformat(value[0]).astimezone(ZoneInfo(value[1]))
    if kind in _SIMPLE:
        return _SIMPLE[kind][2](value)
    if _kind_of_class(cls := imported(data["class"])) != kind or not kind:
        raise ValueError(f"no {kind} {data['class']} is imported. Import it at the top of the spider's file")
    return _rebuilt(kind, cls, value)


def _rebuilt(kind: str, cls: Any, value: Any) -> object:
    """With no call of its __init__, which has had its effect."""
    if kind == "enum":
        return cls(value)
    if kind == "namedtuple":
        return cls._make(value)
    made = object.__new__(cls)
    if kind == "item":
        Item.__init__(made, value)
    else:
        for name, each in value.items():
            object.__setattr__(made, name, each)
    return made


def can_change(data: Any) -> bool:
    """Whether the value that was saved as `data` can, so that a copy of it is not as good."""
    if not isinstance(data, dict) or TYPE not in data:
        return isinstance(data, dict | list)
    if data[TYPE] in ("tuple", "frozenset", "namedtuple"):
        return any(map(can_change, data["value"]))
    return data[TYPE] not in (*_SIMPLE, "zoned", "enum")


def tuples_as_lists(data: Any) -> Any:
    """As version 1 wrote the same values."""
    if isinstance(data, list):
        return list(map(tuples_as_lists, data))
    if not isinstance(data, dict):
        return data
    if data.get(TYPE) == "tuple":
        return tuples_as_lists(data["value"])
    return {name: tuples_as_lists(each) for name, each in data.items()}
