"""What the Visits so far tell of each page: when it was seen, and how often it changes.

It follows from the journal alone, and is in memory only in a run that revisits what is due.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.planner.recrawl.rates import (
    DAY,
    FACTORS,
    USUAL_RATE,
    Floats,
    estimate_rates,
    odds_of_factors,
)
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.urls import host_of

SPANS = 32  # older ones are forgotten, so the estimate follows a page that changes its habits
_AT_ONCE = 50_000
_SAMPLE = 200_000  # pages, for the rates of hosts

_PAGE = np.dtype(
    [
        ("held", "?"),  # it has an answer, and may be asked for again
        ("sitemap", "?"),
        ("waiting", "?"),  # it has been made due
        ("announced", "?"),  # a lastmod is later than its latest answer
        ("host", "i4"),
        ("serial", "i8"),  # of the latest Visit that was not put off
        ("tried", "f8"),
        ("answered", "f8"),
        ("lastmod", "f8"),
        ("hinted_rate", "f8"),
        ("rate", "f8"),  # 0 until it is next worked out
        ("odds", "f4", len(FACTORS)),  # that the rate is out by each of those; worked out along with it
        ("seen", "i8"),  # spans so far
        ("spans", "f4", SPANS),  # between answers: positive if it changed, negative if not, 0 for none
    ]
)


class History:
    def __init__(self) -> None:
        self.urls: list[str] = []
        self._places: dict[str, int] = {}
        self._hosts: dict[str, int] = {}
        self._pages = np.zeros(64, _PAGE)
        self._host_rates: Floats = np.zeros(0)
        self._old_spans = self._new_spans = 0  # before and since the hosts' rates were worked out

    @property
    def pages(self) -> NDArray[Any]:
        """A row for each of `urls`, to read and write until the next `note`."""
        return self._pages[: len(self.urls)]

    def place(self, url: str) -> int | None:
        return self._places.get(url)

    def _page(self, url: str) -> Any:
        if (place := self._places.setdefault(url, len(self.urls))) == len(self.urls):
            self.urls.append(url)
            if place == len(self._pages):
                self._pages = np.concatenate([self._pages, np.zeros(place // 2, _PAGE)])
            self._pages["host"][place] = self._hosts.setdefault(host_of(url), len(self._hosts))
        return self._pages[place]

    def note(self, serial: int, visit: Visit) -> None:
        for url, (lastmod, changes_a_day) in (visit.hints or {}).items():
            self._hint(self._page(url), lastmod, changes_a_day / DAY)
        if visit.kind is not Kind.PAGE or visit.state is State.PENDING:
            return
        if not (visit.previous or visit.state is State.FETCHED):
            return
        page = self._page(visit.url)
        page["held"], page["sitemap"] = visit.state is not State.REFUSED, visit.is_sitemap
        page["serial"], page["tried"], page["waiting"], page["announced"] = serial, visit.time, False, False
        if visit.state is State.FETCHED:
            if page["answered"] and (span := visit.time - page["answered"]) > 0:
                page["spans"][page["seen"] % SPANS] = span if visit.change else -span
                page["seen"], page["rate"] = page["seen"] + 1, 0
                self._new_spans += 1
            page["answered"] = visit.time

    @staticmethod
    def _hint(page: Any, lastmod: float, rate: float) -> None:
        # Each lastmod counts once, or one in the future would bring every visit forward.
        if lastmod > page["lastmod"] or (lastmod and lastmod < page["lastmod"] > page["answered"]):
            # A date that has moved on and gives no time may mean any moment of that day.
            latest = lastmod + DAY * bool(page["lastmod"] and lastmod % DAY == 0)
            page["lastmod"] = lastmod
            page["announced"] |= latest > page["answered"] > 0
        if rate and rate != page["hinted_rate"]:
            page["hinted_rate"], page["rate"] = rate, 0

    def rates(self) -> Floats:
        """By place. A page starts from its sitemap's hint, or else from the rate of its host."""
        pages = self.pages
        if 4 * self._new_spans > min(len(pages), self._old_spans):
            sample = pages[:: len(pages) // _SAMPLE + 1]
            usual = np.full(len(self._hosts), USUAL_RATE)
            self._host_rates = estimate_rates(*_spans(sample, sample["host"]), usual)
            self._old_spans += self._new_spans
            self._new_spans, pages["rate"] = 0, 0
        if unknown := len(self._hosts) - len(self._host_rates):
            self._host_rates = np.append(self._host_rates, np.full(unknown, USUAL_RATE))
        outdated = np.flatnonzero(pages["rate"] == 0)
        for at in range(0, len(outdated), _AT_ONCE):
            part = pages[places := outdated[at : at + _AT_ONCE]]
            priors = np.where(part["hinted_rate"] > 0, part["hinted_rate"], self._host_rates[part["host"]])
            seen = _spans(part, np.arange(len(part)))
            pages["rate"][places] = estimates = estimate_rates(*seen, priors)
            pages["odds"][places] = odds_of_factors(*seen, priors, estimates)
        rates: Floats = pages["rate"]
        return rates


def _spans(pages: NDArray[Any], groups: NDArray[Any]) -> tuple[NDArray[np.intp], Floats, NDArray[np.bool_]]:
    rows, columns = pages["spans"].nonzero()
    spans = pages["spans"][rows, columns].astype(np.float64)
    return groups[rows].astype(np.intp), np.abs(spans), spans > 0
