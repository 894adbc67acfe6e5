"""Which spider or agent a job belongs to, and so which command goes on with it."""

import re
import secrets
import shlex
import socket
from collections.abc import Callable
from pathlib import Path

from egor_scrapy import formatting
from egor_scrapy.errors import printable
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.manifest import read_manifest
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.ownership import Share

# Egor's flags as Scrapy takes them, up to the value.
_AS_SCRAPY = {
    "--depth": ("-a", "depth="),
    "--types": ("-a", "types="),
    "--render": ("-s", "EGOR_RENDER="),
    "--redis": ("-s", "REDIS_URL="),
    "-s": ("-s", ""),
}


def own_spider(job: Path) -> str | None:
    """The name of the user's spider, "" if the job does not say it, or None if the job is of Egor's."""
    manifest = read_manifest(job)
    options = manifest.options
    if options.spider == "egor":  # a subclass may have kept that name
        return "" if options.has_callbacks or options.link_source != "page" else None
    if options.spider:
        return options.spider
    # An earlier release named none. Egor's spider has no start(), and the add-on chose these two options.
    journal = Journal(job, manifest.links, manifest.journal)
    if journal.next_serial == 1 or (first := journal.get(1)).kind is not Kind.START:
        return None
    return "" if first.requests or (options.scope, options.types) == ("web", "all") else None


def new_share(job: Path) -> Share:
    """For an agent that no other has heard of."""
    place = re.sub(r"[^\w.]+", "-", f"{socket.gethostname().partition('.')[0]}-{job.resolve().name}")
    return Share(f"{place[:40]}-{secrets.token_hex(3)}")


def crawl_command(
    job: Path,
    *flags: tuple[str, object],
    seed: str = "",
    recrawl: str = "",
    egor: Callable[..., str] = formatting.command,
) -> str:
    """What to type for another run. `recrawl` is "all" or "due", and `egor` spells a command of Egor's."""
    if read_manifest(job).share:
        flags += (("--redis", "URL"),)
    if (name := own_spider(job)) is None:
        start = ["recrawl", job] if recrawl else ["crawl", *[seed] * bool(seed), "--job", job]
        return egor(*start, *["--due"] * (recrawl == "due"), *(word for flag in flags for word in flag))
    spellings = _AS_SCRAPY
    if read_manifest(job).options.link_source == "requests":  # its `depth` may be its own affair
        spellings = spellings | {"--depth": ("-s", "DEPTH_LIMIT=")}
    words = ["scrapy", "crawl", printable(name) or "SPIDER", "-s", f"JOBDIR={job}"]
    for flag, value in flags:
        words += spellings[flag][0], f"{spellings[flag][1]}{value}"
    words += ["-a", f"seeds={seed}"] * bool(seed) + ["-a", f"recrawl={recrawl}"] * bool(recrawl)
    return f"{shlex.join(words)}  # and its usual arguments and feeds"


def recrawl_in_short(job: Path, mode: str) -> str:
    """For the middle of a sentence."""
    if own_spider(job) is None:
        return "egor recrawl --due" if mode == "due" else "egor recrawl"
    return f"scrapy crawl -a recrawl={mode}"
