"""Replay stored pages in a browser, and list what each lacks.

  egor qa crawls/news
  egor qa crawls/news --all --json
  egor qa crawls/news --add-missing

It asks no server. It takes three pages of each URL shape, and `egor report` then shows the verdict.
With --json, each row has url, whole, problem, missing (URLs) and why (for each, its cause and detail).
"""

import argparse
import json
import os
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from egor_scrapy import formatting, progress
from egor_scrapy.cli.main import say, unwind_on_sigterm
from egor_scrapy.errors import printable

if TYPE_CHECKING:
    from egor_scrapy.analysis.qa.results import ReplayedPage
    from egor_scrapy.analysis.snapshot import Snapshot
    from egor_scrapy.job.store.entry import Entry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("job", type=Path, metavar="JOB")
    add("--all", action="store_true", help="open every page, and not a sample")
    add("--add-missing", action="store_true", help="queue what is missing for the next crawl")
    add("--browser", metavar="PATH", help="Chromium or Chrome, if it is not on PATH")
    add("--json", action="store_true", help="print JSON Lines")


def _as_json(page: "ReplayedPage") -> str:
    why = {lack.url: {"cause": lack.cause, "detail": lack.detail} for lack in page.lacks}
    row = {"url": page.url, "whole": page.is_whole, "problem": page.problem or None}
    return json.dumps(row | {"missing": list(why), "why": why})


def _as_text(page: "ReplayedPage") -> str:
    lines = [f"{'whole' if page.is_whole else 'lacks'} {page.url}"]
    lines += [f"    {page.problem}"] * bool(page.problem)
    lines += [f"    {lack.cause}: {lack.url} ({lack.detail})" for lack in page.lacks]
    return "\n".join(map(printable, lines))


def _say_what_next(job: "Snapshot", wanted: dict[str, "Entry"], *, add: bool) -> None:
    from egor_scrapy.job.store import inbox
    from egor_scrapy.job.store.owner import crawl_command

    if not wanted:
        if add:
            say("Nothing is missing that another crawl could fetch.")
    elif add:
        inbox.post_embeds(job.path, wanted)
        crawl = crawl_command(job.path, *[("--types", "all")] * (job.options.types != "all"))
        say(f"Queued {formatting.counted(len(wanted), 'URL')}. To go on: {crawl}")
    else:
        say(f"To queue {formatting.counted(len(wanted), 'URL')} for the next crawl, add --add-missing.")


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.analysis.qa.replay import replay
    from egor_scrapy.analysis.qa.results import MissingUrl, QaVerdict, write_verdict
    from egor_scrapy.analysis.qa.sample import sample, web_pages
    from egor_scrapy.analysis.snapshot import Snapshot
    from egor_scrapy.job.store.entry import EMBEDDED, Entry
    from egor_scrapy.job.store.owner import crawl_command
    from egor_scrapy.web.browser.program import find_browser

    job, program = Snapshot(arguments.job), find_browser(arguments.browser or os.environ.get("EGOR_BROWSER"))
    unwind_on_sigterm()
    few, stored = sample(web_pages(job))
    pages, count = (web_pages(job), stored) if arguments.all else (iter(few), len(few))
    verdict = QaVerdict(time.time(), job.journal.next_serial, stored)
    missing: dict[str, MissingUrl] = {}
    wanted: dict[str, Entry] = {}
    with closing(replay(job, pages, program)) as replayed:
        for source, page in progress.track(replayed, "Replaying pages", count):
            print(_as_json(page) if arguments.json else _as_text(page), flush=True)
            verdict.add(page)
            for lack in page.lacks:
                missing.setdefault(lack.url, MissingUrl(lack, 0, page.url)).pages += 1
                if lack.can_add and (lack.url not in wanted or source.depth < wanted[lack.url].depth):
                    wanted[lack.url] = Entry(flags=EMBEDDED, hops=1, depth=source.depth, parent=source.serial)
    verdict.note_missing(list(missing.values()))
    say(str(verdict))
    if "never found" in verdict.causes and job.options.render == "off":
        crawl = crawl_command(job.path, ("--types", "all"), ("--render", "auto"))
        say(f"A crawl with a browser finds the files that scripts load: {crawl}")
    try:
        write_verdict(job.path, verdict)
    except OSError as error:
        say(f"The report will not show this, as {job.path} cannot be written: {error.strerror}.")
    _say_what_next(job, wanted, add=arguments.add_missing)
