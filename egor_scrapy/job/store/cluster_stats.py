"""fetchers.json and agents.json: what the others in a crawl over Redis have done. They are only shown."""

from pathlib import Path
from typing import TypeVar

import msgspec

FETCHERS, AGENTS = "fetchers.json", "agents.json"
FORMAT_VERSION = 1


class FetcherRow(msgspec.Struct):
    name: str
    pages: int = 0  # in the latest run
    active: bool = False
    rate: float = 0.0  # pages a second, lately
    hosts: int = 0
    host_names: list[str] = []  # the first few


class Fetchers(msgspec.Struct):
    format_version: int = FORMAT_VERSION
    process: str = ""  # the id of the planner that wrote it
    requests: int = 0  # of pages, over all the runs that used Redis
    pages: int = 0  # distinct ones among those
    rows: list[FetcherRow] = []

    @property
    def overlap(self) -> float:
        return max(self.requests - self.pages, 0) / self.pages if self.pages else 0.0


class AgentRow(msgspec.Struct):
    name: str
    state: str  # working, idle, silent, stopped or finished
    fetched: int = 0  # in its job
    pending: int = 0
    requests: int = 0  # of pages, in the latest run


class Agents(msgspec.Struct):
    format_version: int = FORMAT_VERSION
    rows: list[AgentRow] = []


_Stats = TypeVar("_Stats", Fetchers, Agents)
_NAMES: dict[type, str] = {Fetchers: FETCHERS, Agents: AGENTS}


def write_stats(job: Path, stats: Fetchers | Agents) -> None:
    draft = job / f"{_NAMES[type(stats)]}.tmp"
    draft.write_bytes(msgspec.json.encode(stats))
    draft.replace(job / _NAMES[type(stats)])


def read_stats(job: Path, kind: type[_Stats]) -> _Stats | None:
    try:
        found = msgspec.json.decode((job / _NAMES[kind]).read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError):
        return None
    return found if found.format_version == FORMAT_VERSION else None
