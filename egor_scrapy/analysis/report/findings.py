"""Everything in a job's report, computed from one snapshot."""

from dataclasses import dataclass
from math import inf
from pathlib import Path
from tempfile import TemporaryFile

from egor_scrapy.analysis.broken import BrokenUrl, broken_links
from egor_scrapy.analysis.qa.results import QaVerdict, read_verdict
from egor_scrapy.analysis.report.change_rates import ChangeRates
from egor_scrapy.analysis.report.conclusion import Conclusion, conclude
from egor_scrapy.analysis.report.copies import Copies
from egor_scrapy.analysis.report.hosts import HostLog, Hosts
from egor_scrapy.analysis.report.ranking import Ranking
from egor_scrapy.analysis.report.top_rows import TopRows
from egor_scrapy.analysis.report.traffic import Traffic
from egor_scrapy.analysis.report.url_counts import UrlCounts
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.left_out import LostEmbeds, left_out_of
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.lock import writer_of
from egor_scrapy.job.summary import Summary

_SOURCES = 3  # pages that are named for a broken link


@dataclass(frozen=True, slots=True)
class Bounds:
    """For the sections whose time or memory would grow with the job."""

    graph_bytes: float = 256 * 2**20
    history_bytes: float = 128 * 2**20
    compared_pages: float = 10_000
    compared_bytes: float = 256 * 2**20


UNBOUNDED = Bounds(inf, inf, inf, inf)


@dataclass(frozen=True, slots=True)
class Findings:
    job: Snapshot
    summary: Summary
    conclusion: Conclusion
    url_counts: UrlCounts
    traffic: Traffic
    hosts: Hosts
    broken: TopRows[BrokenUrl]
    ranking: Ranking
    copies: Copies
    change_rates: ChangeRates | None  # only if a page has been revisited
    verdict: QaVerdict | None  # only if `egor qa` has been run
    left_out: list[str]

    @property
    def is_partial(self) -> bool:
        is_sample = self.change_rates is not None and self.change_rates.one_in > 1
        return self.ranking.is_partial or self.copies.is_partial or is_sample


def study(path: Path, bounds: Bounds, threshold: float) -> Findings:
    # In this order, so that a crawl that ends meanwhile is not reported as stopped.
    running, has_inbox, job = writer_of(path) is not None, bool(inbox.waiting(path)), Snapshot(path)
    summary = Summary.of(job.known.tally, job.options.deepest)
    with TemporaryFile() as scratch:
        url_counts = UrlCounts(job, log := HostLog(scratch))
        traffic = Traffic(job, url_counts, log)
        hosts = Hosts(log)
    pages, gone = url_counts.pages, url_counts.statuses[404] + url_counts.statuses[410]
    embeds, verdict = LostEmbeds(job.known, job.scope), read_verdict(path)
    conclusion = conclude(
        path,
        summary,
        pages=pages,
        files=pages - traffic.web_pages if job.options.types == "all" else 0,
        gone=gone,
        put_off_embeds=embeds.put_off,
        running=running,
        has_inbox=has_inbox,
        lost_seed=traffic.lost_seed,
        verdict=verdict if verdict and verdict.visits == job.journal.next_serial else None,
    )
    return Findings(
        *(job, summary, conclusion, url_counts, traffic, hosts),
        TopRows(lambda each: -each.linked_from, broken_links(job, most_sources=_SOURCES)),
        Ranking(job, bounds.graph_bytes),
        Copies(
            job, url_counts, threshold, most_pages=bounds.compared_pages, most_bytes=bounds.compared_bytes
        ),
        ChangeRates(job, url_counts, bounds.history_bytes) if traffic.revisits else None,
        verdict,
        [row.sentence(count) for row, count in left_out_of(summary, job.parts_left_out, embeds).items()],
    )
