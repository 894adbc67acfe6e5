"""What the two halves say to each other about rendering.

A fetcher requests nothing for a browser by itself. It tells the planner of each Need, and gets a Supply:
from the job, or after a Task for the file has come back from whichever fetcher has its host.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum

import msgspec

CREDENTIALS = "credentials"  # the refusal for a page that the user's credentials are not for
NOT_HELD = "not-stored"
AGENT_SILENT, SITE_MOVING = "agent-silent", "site-moving"  # the refusals that say nothing of the file


def was_left_waiting(lacking: Mapping[str, str] | None) -> bool:
    """Whether a page lacks a file only because no agent could fetch it just then."""
    return lacking is not None and any(why in (AGENT_SILENT, SITE_MOVING) for why in lacking.values())


class Render(IntEnum):
    """When a Task's reply goes to the browser, given that it is HTML."""

    NEVER = 0
    NOT_NOW = 1  # it is only seen whether the page has scripts
    IF_SHELL = 2
    IF_SCRIPTS = 3
    ALWAYS = 4


class FileRequest(msgspec.Struct, omit_defaults=True, gc=False):
    """A request of a page in the browser."""

    url: str
    method: str = "GET"
    headers: list[tuple[bytes, bytes]] = []
    body: bytes = b""


class HeldReply(msgspec.Struct, gc=False):
    """A reply that the job holds, with its body unpacked."""

    serial: int  # of the Visit that got it
    status: int
    headers: dict[bytes, list[bytes]]
    body: bytes


class Need(msgspec.Struct, omit_defaults=True, gc=False):
    page: str  # the URL of its Task
    request: FileRequest | None = None  # None: the page now waits for the browser. It gets no Supply
    id: int = 0
    cached: int = 0  # the serial of the fetcher's own copy
    is_stranger: bool = False  # to the credentials that go to seeds' hosts, so it gets no file of theirs


class Supply(msgspec.Struct, omit_defaults=True, gc=False):
    """With neither a reply nor a refusal, it says that the fetcher's own copy will do."""

    id: int
    reply: HeldReply | None = None
    refusal: str = ""
    is_new: bool = False  # the job had never fetched it


class Additions(msgspec.Struct, omit_defaults=True, gc=False):
    """What rendering has added to a page."""

    links: list[str] = []
    blocks: list[int] = []  # of text, as in web/pages/sketch.py
    static_words: int = 0
    files: int = 0  # new to the job, and not named in the markup


OnSupply = Callable[[Supply], None]
