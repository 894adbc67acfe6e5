"""Where the evidence on traps is kept: in the job for a crawl, and in memory for a reader."""

from typing import Generic, Protocol, TypeVar

_Value = TypeVar("_Value")


class EvidenceTable(Protocol[_Value]):
    def get(self, key: str) -> _Value | None: ...
    def put(self, key: str, value: _Value | None) -> None: ...


class TableMaker(Protocol):
    def __call__(self, name: str, kind: type[_Value], /) -> EvidenceTable[_Value]: ...


class MemoryTable(Generic[_Value]):
    def __init__(self, name: str, kind: type[_Value]) -> None:
        self._rows: dict[str, _Value | None] = {}

    def get(self, key: str) -> _Value | None:
        return self._rows.get(key)

    def put(self, key: str, value: _Value | None) -> None:
        self._rows[key] = value
