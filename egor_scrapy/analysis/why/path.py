"""The links that led a job from a seed to a URL. Each entry names the Visit that gave it its depth."""

from typing import NamedTuple

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.store.entry import SEED, SITEMAP, Entry, url_of
from egor_scrapy.store.visit import Kind, Visit


class Step(NamedTuple):
    url: str
    depth: int
    via: str  # seed, link, redirect, embed, sitemap, listed or request; "unknown" if no Visit tells


def _via(parent: Visit, key: str, entry: Entry) -> str:
    if key == parent.redirect:
        return "redirect"
    if key in parent.embeds:
        return "embed"
    if entry.flags & SITEMAP and key not in parent.links:
        return "sitemap"
    return "listed" if parent.flags & SITEMAP else "link"


def path_to(job: Snapshot, key: str, entry: Entry) -> list[Step]:
    """The seed first."""
    steps, seen = [], set()
    while key not in seen:  # a redirect that sets a cookie may come back to where it began
        seen.add(key)
        parent = job.journal.get(entry.parent) if entry.parent else None
        if parent is None or parent.kind is Kind.START or (entry.flags & SEED and not entry.hops):
            steps.append(Step(url_of(key), entry.depth, "seed" if entry.flags & SEED else "unknown"))
            break
        steps.append(Step(url_of(key), entry.depth, _via(parent, key, entry)))
        if parent.kind is not Kind.PAGE or (above := job.known.get(parent.url)) is None:
            steps.append(Step(url_of(parent.url), parent.depth, "request"))
            break
        key, entry = parent.url, above
    else:
        steps[-1] = steps[-1]._replace(via="unknown")
    return steps[::-1]
