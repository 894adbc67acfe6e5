"""What nofollow, noindex and the rule for embeds mean for one URL."""

import numpy as np

from egor_scrapy import formatting
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.store.entry import EMBEDDED, Entry
from egor_scrapy.job.store.owner import crawl_command
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.left_out import FOREIGN_EMBEDS, LEFT_OUT, NOFOLLOW, SCRIPT_FILES, SCRIPT_POSTS
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import origin_of

_OF_SCRIPTS = (SCRIPT_FILES, SCRIPT_POSTS)  # rendering.py names each request


class HeldBackLinks:
    """Finds the pages whose link to one URL is under nofollow, given a job's visits in order."""

    def __init__(self, job: Snapshot, url: str) -> None:
        self._job, self._url = job, url
        self.count = 0
        self.shallowest: tuple[str, Entry] | None = None

    def note(self, serial: int, visit: Visit) -> None:
        if self._url not in visit.nofollow or (entry := self._job.known.get(visit.url)) is None:
            return
        if self._job.journal.last_reading(entry) == serial:
            self.count += 1
            if self.shallowest is None or entry.depth < self.shallowest[1].depth:
                self.shallowest = visit.url, entry

    def rule(self) -> str:
        pages = formatting.counted(self.count, "page")
        return f"it is linked from {pages}, but only under nofollow, on the page or on the link"


def follow_all(job: Snapshot) -> str:
    return crawl_command(job.path, ("-s", "EGOR_OBEY_NOFOLLOW=false"))


def may_lie_behind_nofollow(job: Snapshot) -> str:
    """For a URL that no page is known to link to. It is "" if nofollow has held nothing back."""
    if count := job.parts_left_out[NOFOLLOW.name]:
        links = formatting.counted(count, "link")
        return f"no fetched page links to it, but it may lie behind the {links} held back by nofollow"
    if job.files.manifest.format_version == 1 and job.options.obeys_nofollow:
        return "it may lie behind a link held back by nofollow, which this job's release did not note"
    return ""


def foreign_embed_rule(job: Snapshot, entry: Entry, reason: Reason) -> str:
    if entry.flags & EMBEDDED and job.options.types == "all" and reason in FOREIGN_EMBEDS.reasons:
        return "a page embeds it, but it is on another site, and --embeds is scope. --embeds any takes it"
    return ""


def host_put_off(job: Snapshot, key: str, entry: Entry) -> str:
    """For an embed that was never asked for. Only those handed out before its host closed have the reason."""
    if not (entry.flags & EMBEDDED and entry.state == State.PENDING and not entry.reason):
        return ""
    origin = origin_of(key)
    for urls, rows in job.known.blocks():
        for at in np.flatnonzero((rows["state"] == State.PENDING) & (rows["reason"] != 0)).tolist():
            if origin_of(urls[at]) == origin:
                reason = Reason(int(rows["reason"][at])).label
                return f"it was not asked for, as its host was put off ({reason}, at {url_of(urls[at])})"
    return ""


def parts_left_out(job: Snapshot, entry: Entry) -> list[str]:
    """What a fetched page has lost, in words."""
    serial = job.journal.last_reading(entry)
    counts = (job.journal.get(serial).left_out if serial else None) or {}
    return [
        row.sentence(counts[row.name]) for row in LEFT_OUT if row.name in counts and row not in _OF_SCRIPTS
    ]
