"""What each family of URLs has brought, and the verdict on a URL. All of it follows from the journal.

A page is fruitful if it says something new to its site, or if a URL that it was first to name proves
fruitful. Until then it is barren. A trap whose URLs keep changing shape makes many small families, so the
pages below a barren page are also counted together, as a branch.
"""

import re
from typing import NamedTuple
from zlib import crc32

import msgspec

from egor_scrapy.job.store.entry import EMBEDDED, PROBE, Entry
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.planner.traps.novelty import SeenText
from egor_scrapy.planner.traps.parameters import IdleParameters, has_parameters
from egor_scrapy.planner.traps.series import series_patience
from egor_scrapy.planner.traps.tables import MemoryTable, TableMaker
from egor_scrapy.rules.shapes import family_of
from egor_scrapy.web.pages.marks import is_whole, lone_numbers, signature

# Times the limit, for a URL that a fruitful page named: one of its own family, or of another.
_KIN_PATIENCE, _INDEX_PATIENCE = 3, 10
PROBES = 16  # of a barren branch
_SHALLOW, _DEEP_PROBES = 6, 3  # past so many levels, a branch has been followed down already
_HALVING = 12  # barren samples, after which half as many are taken
_TRIES = 2  # pages of each new family in a barren branch, up to half the limit more
_MANY_NAMES, _POOL_TRIES = 3, 8  # of parameters; and pages of such a family before its pool counts for it
_POOL_HASTE = 3  # times as fast as usual, its samples then thin out
_COPIES = 16  # of a page, as in a manual's translations and versions
_NAMES = re.compile(r"(?:/(?!N(?:[/.]|$))[^/]+)+")


class Yield(msgspec.Struct, array_like=True, gc=False):
    pages: int = 0
    fruitful: int = 0
    barren_run: int = 0  # barren pages since the last fruitful one
    last_barren: str = ""  # its URL
    probes: int = 0  # since the last fruitful page
    last_serial: int = 0  # of the last page that was not fruitful by itself


class _Unproven(msgspec.Struct, array_like=True, gc=False):
    """A barren page, or a step such as a redirect below one."""

    parent: int
    counted_in: list[str]
    branch: str  # of what it names
    level: int  # in that branch


class Barren(NamedTuple):
    """Why a URL is only sampled."""

    name: str  # of the family or branch
    counts: Yield
    one_in: int


def branch_of(family: str) -> str:
    """Looser than a family: a query of any names, or else any names, at any depth."""
    script, mark, _ = family.partition("?")
    return "below " + (script + "?" if mark else _NAMES.sub("/**", script))


def _pool_of(family: str) -> str:
    """Options combine into many small families. Those that have never been fruitful are counted together."""
    script, _, names = family.partition("?")
    return f"with many parameters at {script}" if names.count("&") + 1 >= _MANY_NAMES else ""


def _site_of(family: str) -> str:
    return family.partition("/")[0].removeprefix("*.")


def is_sample(url: str, one_in: int) -> bool:
    """`one_in` is a power of two, so a thinner sample is part of a thicker one."""
    return crc32(url.encode()) * 0x9E3779B1 % 2**32 * one_in < 2**32


class Yields:
    def __init__(self, tables: TableMaker, journal: Journal, limit: int) -> None:
        self.families = tables("families", Yield)  # and branches
        self.parameters = IdleParameters(tables, journal, max(limit // 2, 1))
        self.revivals = 0  # times that a verdict may have been lifted
        self._journal, self._limit = journal, limit
        self._seen = SeenText(tables)
        self._unproven = tables("unproven pages", _Unproven)  # by serial
        self._copies = tables("copies", int)

    def note(self, serial: int, visit: Visit) -> bool | None:
        """Returns whether the page is fruitful by itself, or None if its Visit does not show."""
        if visit.kind is not Kind.PAGE or visit.is_sitemap:
            return None
        above = self._unproven.get(str(visit.parent))
        if above and visit.flags & PROBE and not visit.previous:
            counts = self.families.get(above.branch) or Yield()
            counts.probes += 1
            self.families.put(above.branch, counts)
        if not (visit.marks or visit.redirect):
            return None
        family = family_of(visit.url)
        fruitful = self._is_fruitful(serial, visit, family) if visit.marks else None
        counted_in = [family, above.branch] if above else [family]
        if (pool := _pool_of(family)) and not (self.families.get(family) or Yield()).fruitful:
            counted_in.append(pool)
        if fruitful is None or (visit.previous and not fruitful):
            counted_in = []
        is_barren = bool(counted_in) and not fruitful and not self._is_excused(visit, family)
        for name in counted_in:
            counts = self.families.get(name) or Yield()
            counts.pages += 1
            if not fruitful:
                counts.barren_run += is_barren
                counts.last_barren, counts.last_serial = visit.url, serial
            self.families.put(name, counts)
        if fruitful:
            self._credit(counted_in)
            if not (visit.flags & EMBEDDED and "?" in visit.url):  # a captcha is new each time
                self._credit_ancestors(visit.parent)
        elif above or fruitful is False:
            branch, level = (above.branch, above.level + 1) if above else (branch_of(family), 0)
            self._unproven.put(str(serial), _Unproven(visit.parent, counted_in, branch, level))
        return fruitful

    def _is_excused(self, visit: Visit, family: str) -> bool:
        counts = self.families.get(family) or Yield()
        if not (0 < counts.barren_run < self._limit and lone_numbers(visit.marks)):
            return False
        last, parent = self._parent(counts.last_serial), self._parent(visit.parent)
        return not is_sample(visit.url, series_patience(visit, last, parent, self._seen, _site_of(family)))

    def _is_fruitful(self, serial: int, visit: Visit, family: str) -> bool | None:
        site = _site_of(family)
        is_new = self._seen.add(site, visit.marks)
        if not visit.previous:
            self.revivals += self.parameters.learn(serial, visit, family.partition("?")[0], is_new=is_new)
        if not is_whole(visit.marks):
            return is_new or None
        if visit.previous or has_parameters(visit.url):
            return is_new
        page = f"{site} {signature(visit.marks).hex()}"
        copies = self._copies.get(page) or 0
        if fruitful := is_new or (0 < copies < _COPIES and not self._is_in_a_loop(visit)):
            self._copies.put(page, copies + 1)
        return fruitful

    def _is_in_a_loop(self, visit: Visit) -> bool:
        """A copy of a whole tree is a real part of a site. A page that leads to copies of itself is not."""
        if self._unproven.get(str(visit.parent)):
            return True
        return signature(self._parent(visit.parent).marks) == signature(visit.marks)

    def _parent(self, serial: int) -> Visit:
        is_known = 0 < serial < self._journal.next_serial
        return self._journal.get(serial) if is_known else Visit("http://unknown/", 0.0)

    def _credit(self, names: list[str]) -> None:
        for name in names:
            counts = self.families.get(name) or Yield()
            self.revivals += counts.barren_run > self._limit
            self.families.put(name, Yield(counts.pages, counts.fruitful + 1))

    def _credit_ancestors(self, serial: int) -> None:
        while page := self._unproven.get(str(serial)):
            self._unproven.put(str(serial), None)
            self._credit(page.counted_in)
            self.revivals += 1  # what it named is no longer named by a barren page
            serial = page.parent

    def barren(self, family: str, entry: Entry) -> Barren | None:
        """The verdict on a URL of a family."""
        own, above = self.families.get(family) or Yield(), self._unproven.get(str(entry.parent))
        limit = self._limit * (1 if above else _KIN_PATIENCE)
        if not above and own.barren_run > limit and family_of(self._parent(entry.parent).url) != family:
            limit = self._limit * _INDEX_PATIENCE
        excess, name, counts = own.barren_run - limit, family, own
        if above and (not own.fruitful or own.barren_run >= _HALVING):
            branch = self.families.get(above.branch) or Yield()
            grace = self._limit // 2 if own.pages < _TRIES else 0
            if (over := branch.barren_run - self._limit - grace) > excess:
                excess, name, counts = over, above.branch, branch
        if not own.fruitful and own.pages >= _POOL_TRIES and (pool := self.families.get(_pool_of(family))):
            others = pool.barren_run - own.barren_run - self._limit * _KIN_PATIENCE
            if (over := min(others, _POOL_HASTE * (own.pages - _POOL_TRIES + 1))) > excess:
                excess, name, counts = over, _pool_of(family), pool
        return Barren(name, counts, 2 << min(excess // _HALVING, 30)) if excess > 0 else None

    def branch_to_probe(self, entry: Entry) -> str:
        """The branch of a URL, if that has not had all its probes."""
        if not (above := self._unproven.get(str(entry.parent))):
            return ""
        most = PROBES if above.level < _SHALLOW else _DEEP_PROBES
        return above.branch if (self.families.get(above.branch) or Yield()).probes < most else ""


def read_yields(journal: Journal, limit: int, site: str = "") -> Yields:
    """For a reader, as a crawl keeps the saved counts to itself. `site` is a registered domain, or all."""
    yields = Yields(MemoryTable, journal, limit)
    for serial, visit in journal.visits():
        if site in visit.url:
            yields.note(serial, visit)
    return yields
