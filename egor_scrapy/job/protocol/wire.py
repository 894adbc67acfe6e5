"""What a planner and a fetcher in another process say to each other, as MessagePack."""

from typing import Any

import msgspec

from egor_scrapy.job.protocol.messages import Directions, Report, Task
from egor_scrapy.job.protocol.rendering import Need, Supply
from egor_scrapy.rules.options import Options


class FetcherSettings(msgspec.Struct, frozen=True):
    """What a fetcher must know of the job before it starts."""

    options: Options
    seed_logins: dict[str, tuple[str, str]] = {}
    wants_items: bool = False  # the planner exports feeds, or stops by the count of items
    wants_text: bool = False  # its order judges by anchor text


class Work(msgspec.Struct, omit_defaults=True):
    """To a fetcher."""

    tasks: list[Task] = []
    stop: bool = False
    supplies: list[Supply] = []
    directions: Directions | None = None


class Results(msgspec.Struct, omit_defaults=True):
    """From a fetcher. One is sent every second at least, so that silence means trouble."""

    reports: list[Report] = []
    items: list[dict[str, Any] | bytes] = []  # bytes are a pickle, which only a child may send
    stats: dict[str, int | float] = {}  # what has been added to each count since the last
    closed: str = ""  # the reason, in a fetcher's last message
    needs: list[Need] = []
    starting: str = ""  # the URL of a Task that is to be announced


encode = msgspec.msgpack.Encoder(enc_hook=str).encode
decode_work = msgspec.msgpack.Decoder(Work).decode
decode_results = msgspec.msgpack.Decoder(Results).decode
