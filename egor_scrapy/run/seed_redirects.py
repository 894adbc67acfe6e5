"""Warnings for seeds and watched URLs whose redirect keeps a run from the pages that were meant."""

from collections.abc import Iterator

from egor_scrapy.job.store.owner import crawl_command, own_spider
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.logins import logs_in, starts_sign_on
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.watched import Watched


def _target(job: JobWriter, url: str) -> str:
    entry = job.known.get(url)
    return (
        job.journal.get(entry.visit).redirect
        if entry and entry.visit and entry.state == State.FETCHED
        else ""
    )


def redirect_warnings(job: JobWriter, patterns: tuple[str, ...]) -> Iterator[str]:
    """`patterns` are those of a watch's pass. Any other run is judged by the job's first seeds."""
    if own_spider(job.path) is not None:  # its code may fill in the form
        return
    watched = Watched(patterns)
    for url in [*sorted(watched.pages), *watched.prefixes] if patterns else job.manifest.first_seeds:
        if not (target := _target(job, url)):
            continue
        if (logs_in(target) or starts_sign_on(target)) and not logs_in(url):
            recrawl = crawl_command(job.path, ("--cookies", "FILE"), recrawl="all")
            remedy = "add --cookies FILE." if patterns else f"run: {recrawl}"
            yield f"{url} redirects to a login, {target}. Log in, export the cookies, and {remedy}"
        elif url in watched.prefixes and target not in watched:
            yield f"{url} redirects to {target}, which is not watched. If the pages are there, watch it."
