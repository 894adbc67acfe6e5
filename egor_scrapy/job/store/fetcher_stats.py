"""fetchers.json: what the fetchers of a crawl over Redis have done. It is only shown, so it may be lost."""

from pathlib import Path

import msgspec

NAME = "fetchers.json"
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


def write_fetchers(job: Path, fetchers: Fetchers) -> None:
    draft = job / f"{NAME}.tmp"
    draft.write_bytes(msgspec.json.encode(fetchers))
    draft.replace(job / NAME)


def read_fetchers(job: Path) -> Fetchers | None:
    try:
        found = msgspec.json.decode((job / NAME).read_bytes(), type=Fetchers)
    except (OSError, msgspec.DecodeError):
        return None
    return found if found.format_version == FORMAT_VERSION else None
