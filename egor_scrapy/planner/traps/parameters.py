"""Learning idle parameters, after Bar-Yossef, Keidar and Schonfeld, "Do Not Crawl in the DUST".

Two URLs are twins if they differ only in parameters that do not choose a page. A server may insist on its
session id, so no URL is rewritten: one twin is fetched as written, and the others are not.
"""

import re
from collections.abc import Container
from hashlib import blake2b

import msgspec

from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.traps.tables import TableMaker
from egor_scrapy.web.pages.marks import place_of_news, signature

_MAX_PARAMETERS = 8  # of one URL, and of one script
_PAGES = 3  # that must each have been seen under several values
_TOKEN = re.compile(
    r"(?<=/)(?=[^/.]*[0-9])(?:[A-Za-z0-9]{12,}+|\([A-Z]\([^/]*+|[0-9a-f-]{36})(?=/|$)|;[^/]*+"
)
_IN_PATH = "the token in its path"


class Parameter(msgspec.Struct, array_like=True, gc=False):
    same: int = 0  # twins in a row that gave the same page
    different: int = 0  # ever
    pages: list[bytes] = []  # the signatures of the first few of those


def has_parameters(url: str) -> bool:
    return "?" in url or bool(_TOKEN.search(url, url.find("/", 8)))


def _split(url: str) -> tuple[str, list[tuple[str, str]]]:
    """The address with no parameters, and each one's name and value."""
    address, _, query = url.partition("?")
    root = address.find("/", 8)
    pairs = [
        (name, value) for name, _, value in (piece.partition("=") for piece in query.split("&") if piece)
    ]
    if tokens := _TOKEN.findall(address, root):
        address = address[:root] + _TOKEN.sub("", address[root:])
        pairs.append((_IN_PATH, "/".join(tokens)))
    return address, pairs


def _without(url: str, names: Container[str]) -> str:
    address, pairs = _split(url)
    return f"{address} {sorted(pair for pair in pairs if pair[0] not in names)}"


def _key(url: str, names: Container[str]) -> str:
    return blake2b(_without(url, names).encode(), digest_size=9).hexdigest()


def _may_be_idle(value: str) -> bool:
    """Not a page number: past the end of a short list it changes nothing, and in a long one it does."""
    return not (value.isdigit() and len(value) < 6)


class IdleParameters:
    """`script` is a family with no query. `needed` twins in a row must give the same page."""

    def __init__(self, tables: TableMaker, journal: Journal, needed: int) -> None:
        self._journal, self._needed = journal, needed
        self._scripts = tables("parameters", dict[str, Parameter])
        self._twins = tables("twins", int)  # the serial of the latest

    def idle(self, script: str) -> dict[str, Parameter]:
        return {
            name: seen
            for name, seen in (self._scripts.get(script) or {}).items()
            if len(seen.pages) >= _PAGES and seen.same >= self._needed * (1 + seen.different)
        }

    def twin_key(self, url: str, script: str) -> str:
        """What the URL's twins have in common, or "" if it has no idle parameter."""
        if not (idle := self.idle(script)):
            return ""
        values = [value for name, value in _split(url)[1] if name in idle]
        return _key(url, idle) if values and all(map(_may_be_idle, values)) else ""

    def fetched_twin(self, key: str) -> int:
        return self._twins.get(key) or 0

    def learn(self, serial: int, visit: Visit, script: str, *, is_new: bool) -> bool:
        """Returns whether a parameter that was taken to be idle has proved not to be."""
        if not has_parameters(visit.url):
            return False
        idle, pairs = self.idle(script), _split(visit.url)[1][:_MAX_PARAMETERS]
        keys = set()
        for name in dict.fromkeys(name for name, value in pairs if _may_be_idle(value)):
            keys.add(key := _key(visit.url, names := {*idle, name}))
            if twin := self._twins.get(key):
                self._compare(script, name, names, visit, twin, is_new=is_new)
        for key in keys:
            self._twins.put(key, serial)
        return bool(idle.keys() - self.idle(script).keys())

    def _compare(
        self, script: str, name: str, names: set[str], visit: Visit, twin: int, *, is_new: bool
    ) -> None:
        seen = self._scripts.get(script) or {}
        if is_new and name not in seen:
            return  # as for most pages, at no cost
        other = self._journal.get(twin)
        ours, theirs = ([pair for pair in _split(v.url)[1] if pair[0] == name] for v in (visit, other))
        page = signature(visit.marks)
        differs = is_new and not page and place_of_news(visit.marks) <= place_of_news(other.marks)
        if ours == theirs or not (differs or (page and signature(other.marks))):
            return
        if page == signature(other.marks) and not is_new and _leads_no_further(visit, other, names):
            if name in seen or len(seen) < _MAX_PARAMETERS:
                parameter = seen.setdefault(name, Parameter())
                parameter.same += 1
                parameter.pages = list(dict.fromkeys([*parameter.pages, page]))[:_PAGES]
        elif name in seen:
            seen[name] = Parameter(different=seen[name].different + 1)
        self._scripts.put(script, seen)


def _leads_no_further(visit: Visit, twin: Visit, names: set[str]) -> bool:
    if not (own := set(visit.links).difference(twin.links)):
        return True
    theirs = {_without(link, names) for link in (twin.url, *twin.links)}
    return all(_without(link, names) in theirs for link in own)
