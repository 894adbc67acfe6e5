"""What goes into the browser and what comes out."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from egor_scrapy.web.http.messages import HeaderMap

MEDIA_KINDS = frozenset({"Image", "Font", "Media", "TextTrack", "Manifest"})


@dataclass(frozen=True, slots=True)
class RenderLimits:
    pages: int = 4  # open at once
    requests: int = 300  # of one page
    seconds: float = 15.0  # of CPU, for one page
    megabytes: int = 512  # of memory, for one page
    scrolls: int = 30  # of one page, each with time for what it brings


@dataclass(frozen=True, slots=True)
class PageRequest:
    """Something that a page asks for."""

    url: str  # http or https, with no fragment
    kind: str  # the protocol's ResourceType: "Script", "Stylesheet", "Fetch", "XHR", "Image", "Document"...
    method: str
    headers: dict[str, str]  # names in lower case
    body: bytes
    in_frame: bool = False  # so it may come from another site than the page's


class Answer(NamedTuple):
    """A reply with its body unpacked. The browser follows a redirect by asking again."""

    status: int
    headers: HeaderMap
    body: bytes


Ask = Callable[[PageRequest], Awaitable[Answer | None]]  # None fails the request, as a dead network would


@dataclass(frozen=True, slots=True)
class Rendered:
    dom: bytes  # HTML in UTF-8, with each shadow tree in the place of its host's children
    redirect: str  # where a script tried to send the browser, if anywhere
    cut: str  # which limit the page met, if it may be incomplete
    screenshot: bytes  # JPEG, if one was asked for
    cookies: tuple[bytes, ...] = ()  # that its scripts have set for its URL, as values of Set-Cookie


class RenderFailed(Exception):
    """The page gave no DOM. The message says why, and the browser can go on to other pages."""
