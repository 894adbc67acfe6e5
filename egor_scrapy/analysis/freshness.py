"""What a job's visits show about how its pages change. Each function makes a pass over the journal."""

import time
from typing import NamedTuple
from zlib import crc32

import numpy as np
from msgspec.structs import replace

from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Change
from egor_scrapy.planner.recrawl.history import History
from egor_scrapy.planner.recrawl.rates import DAY, Floats, Recrawl, estimate_rates
from egor_scrapy.planner.recrawl.schedule import schedule_of


class Forecast(NamedTuple):
    due: float  # when `recrawl=due` will want the page, in seconds since 1970; it may be past
    changes_a_day: float  # with no revisits, it is only what its host or a sitemap suggests
    revisits: int


class ChangeStats(NamedTuple):
    changes_a_day: Floats  # an estimate for each page that has been revisited
    lifetimes: Floats  # for each time that a page disappeared: the days from when it was first seen
    ages: Floats  # for each page that is still there: the days from its first answer to its latest
    urls: list[str]  # the pages of `changes_a_day`
    spans: Floats  # for each, a row of the latest seconds between answers: negative if it had not changed


def forecast(job: JobFiles, url: str) -> Forecast | None:
    """By the policy that the job remembers. `url` is a key of the known list. None if it is not held."""
    schedule = schedule_of(job, Recrawl())
    history = schedule.history
    if (at := history.place(url)) is None or not history.pages["held"][at]:
        return None
    due = schedule.due_time(at, time.time())
    return Forecast(due, float(history.rates()[at]) * DAY, int(history.pages["seen"][at]))


def change_stats(job: JobFiles, *, one_in: int = 1) -> ChangeStats:
    """Of all pages, or of a sample that is chosen by URL. Rates use only what was seen, with no prior."""
    history, lifetimes = History(), []
    seen: dict[str, tuple[float, float]] = {}  # first and last
    for serial, visit in job.journal.visits():
        if crc32(visit.url.encode()) % one_in:
            continue
        history.note(serial, replace(visit, hints=None))
        if visit.change is Change.GONE and visit.url in seen:
            lifetimes.append(visit.time - seen.pop(visit.url)[0])
        elif visit.is_answer and visit.is_page:
            seen[visit.url] = seen.get(visit.url, [visit.time])[0], visit.time
    ages = [last - first for first, last in seen.values()]
    revisited = np.flatnonzero((history.pages["seen"] > 0) & ~history.pages["sitemap"])
    spans = history.pages["spans"][revisited]
    pages, lengths = spans.nonzero()[0], spans[spans != 0].astype(np.float64)
    rates = estimate_rates(pages, np.abs(lengths), lengths > 0, np.zeros(len(spans)))
    urls = [history.urls[at] for at in revisited.tolist()]
    return ChangeStats(rates * DAY, np.array(lifetimes) / DAY, np.array(ages) / DAY, urls, spans)
