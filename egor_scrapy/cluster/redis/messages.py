"""What is kept in Redis: a u16 format version, then MessagePack. Nothing in it is run or imported."""

from typing import Any, TypeVar

import msgspec

from egor_scrapy.errors import EgorError, NewerFormat
from egor_scrapy.job.protocol import wire
from egor_scrapy.job.protocol.messages import Directions, Task
from egor_scrapy.job.protocol.rendering import Supply

VERSION = 2
_HEAD = VERSION.to_bytes(2)
_Message = TypeVar("_Message")


class CrawlSpec(msgspec.Struct):
    """All that makes a fetcher behave as the planner's own would. If it changes, the fetcher restarts."""

    fetcher_settings: wire.FetcherSettings = msgspec.field(name="terms")
    spider: str = ""
    spider_class: str = ""  # its bare name, to tell two spiders of one name apart
    arguments: dict[str, Any] = {}
    settings: dict[str, Any] = {}


class Announcement(msgspec.Struct):
    """Says that a planner is running. It expires unless it is renewed."""

    epoch: str  # new for each run
    job: str  # the same for runs that cannot be alive together, as they need the same lock
    lease: float
    spec: CrawlSpec = msgspec.field(name="rules")
    closing: bool = False


class FetcherMessage(msgspec.Struct, omit_defaults=True):
    """From a fetcher. Each one asks for its lease to be renewed."""

    epoch: str
    fetcher: str
    session: int
    number: int  # from 1 in each session
    results: wire.Results
    requests: int = 0  # of pages, in this session so far
    last: bool = False  # it has released all its hosts


class PlannerMessage(msgspec.Struct, omit_defaults=True):
    """To a fetcher."""

    number: int = 0  # from 1 in each session; 0 ends the session
    granted: int = 0  # the lease runs from when the fetcher's message of this number was sent
    saved: int = msgspec.field(default=0, name="kept")  # messages up to this number are in the journal
    tasks: list[Task] = []
    supplies: list[Supply] = []
    directions: Directions | None = None


def session_name(fetcher: str, session: int) -> str:
    return f"{fetcher}/{session}"


def encode(message: msgspec.Struct) -> bytes:
    return _HEAD + wire.encode(message)


def decode(data: bytes, kind: type[_Message]) -> _Message:
    if data[:1] == b"\0" and data[:2] != _HEAD:
        raise NewerFormat(
            f"Another Egor on this Redis speaks version {int.from_bytes(data[:2])} of its messages, and this "
            f"one version {VERSION}. Run the same release on every machine."
        )
    try:
        return msgspec.msgpack.decode(memoryview(data)[2:], type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise EgorError(
            "Redis holds something under this crawl's name that Egor did not write. "
            "Choose another name with EGOR_CRAWL_NAME."
        ) from None
