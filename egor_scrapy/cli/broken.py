"""List the URLs that failed or gave an error, and what links to them.

  egor broken crawls/news
  egor broken crawls/news --limit 0 --json

A link to a redirect counts as a link to where it ends. Links that leave the job's scope are not checked.
With --json, each row has url, status, cause, detail, depth, linked_from (a count) and sources.
"""

import argparse
import json
from pathlib import Path

from egor_scrapy import formatting
from egor_scrapy.cli import flags
from egor_scrapy.cli.main import say
from egor_scrapy.errors import printable
from egor_scrapy.rules.outcomes import State


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    flags.add_limit(parser, "most pages to name for each URL", default=10)
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.analysis.broken import broken_links
    from egor_scrapy.analysis.snapshot import Snapshot
    from egor_scrapy.job.summary import Summary

    job, urls, links = Snapshot(arguments.job), 0, 0
    for each in broken_links(job, most_sources=arguments.limit or None):
        urls, links = urls + 1, links + each.linked_from
        if arguments.json:
            print(json.dumps(each._asdict() | {"sources": [source._asdict() for source in each.sources]}))
            continue
        is_status = each.cause == "http-status"
        detail = f" ({each.detail})" if each.detail and not is_status else ""
        lines = [f"{each.status if is_status else each.cause} {each.url}{detail}"]
        lines += [
            f"    on {page}" + f", by way of {link}" * (link != each.url) for page, link in each.sources
        ]
        if more := each.linked_from - len(each.sources):
            lines.append(f"    and on {more:,} more, which --limit 0 names")
        print("\n".join(map(printable, lines)))
    words = (
        f"{formatting.counted(urls, 'broken URL')}, in {formatting.counted(links, 'link')}."
        if urls
        else "No URL is broken."
    )
    summary = Summary.of(job.known.tally, job.options.deepest)
    if unchecked := summary.count(State.PENDING) + summary.count(State.REFUSED):
        words += f" Pending or refused, and so not checked: {unchecked:,}."
    say(words)
