"""The start of a run in a large job: how soon it asks, and the memory that orders and policies take."""

import shutil
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks import egor
from benchmarks.web import Web
from egor_scrapy.job import reading
from egor_scrapy.job.store.entry import COLUMNS, NOT_DUE, SEED
from egor_scrapy.job.store.journal import SEGMENT_VISITS
from egor_scrapy.job.store.listfile import ListWriter
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import State

_HOSTS, _WAITING = 200, 10  # pages of each host
_POLICIES = (
    "--order pagerank",
    "-a recrawl=due",
    "-a recrawl=due -s EGOR_RECRAWL_BUDGET=1000 -s EGOR_RECRAWL_BY_RANK=1",
    f"-s EGOR_MAX_COLLECTION={_HOSTS * 1000}",
)


def write_job(path: Path, web: Web, *, fetched: int, waiting: int) -> None:
    """So many pages of each host are seeds, and the first have a visit, with no links and no record."""
    options, now = Options(scope="web", reader_version=reading.READER_VERSION), time.time()
    with closing(JobWriter(path)) as job:
        with ListWriter(name := path / "list") as writer:
            for host in sorted(range(web.hosts), key=web.url):
                urls = [web.url(host, page) for page in range(fetched + waiting)]
                rows = np.zeros(len(urls), COLUMNS)
                rows["flags"], rows["state"][:fetched], rows["status"][:fetched] = SEED, State.FETCHED, 200
                rows["visit"][:fetched] = [
                    job.record(Visit(url, now, status=200, flags=SEED, digest=f"sha1:{url}"), b"")
                    for url in urls[:fetched]
                ]
                order = sorted(range(len(urls)), key=urls.__getitem__)
                writer.add(sorted(urls), rows.take(order))
                if job.journal.next_serial - job.journal.first >= SEGMENT_VISITS:
                    job.checkpoint()
        job.checkpoint(last=True)
        tally = [(0, 0, 0, web.hosts * waiting), (1, 0, NOT_DUE, web.hosts * fetched)]
        job.amend(
            known=[name.replace(job.new_list_path()).name],
            tally=[row for row in tally if row[-1]],
            options=options,
        )


def _first_request(web: Web, job: Path) -> None:
    for which in ("first, which counts the journal once", "next"):
        web.reset()
        run = egor.run(egor.crawl("--job", job, "--max-pages", 1, "--host-max-pages", 10**6))
        first = web.report().first - run.began
        print(f"  the {which}: asks after {first:.1f} s; {run.cpu:.1f} s of CPU, {run.peak_mb:.0f} MB")


def _peak_mb(job: Path, *words: object) -> float:
    with egor.scratch() as folder:
        copy = shutil.copytree(job, folder / "job")
        return egor.run(egor.crawl("--job", copy, "--max-pages", 1, *words)).peak_mb


def main() -> None:
    with Web(hosts=_HOSTS, pages=10**6, kind="small") as web, egor.scratch() as folder:
        write_job(folder / "large", web, fetched=10**6 // _HOSTS, waiting=_WAITING)
        print("runs with a host cap, in a job of 1,000,000 visits that no run has counted:")
        _first_request(web, folder / "large")
        write_job(job := folder / "ranked", web, fetched=1000, waiting=_WAITING)
        count, plain = _HOSTS * (1000 + _WAITING), _peak_mb(job)
        print(f"bytes for each of {count:,} URLs, on top of the {plain:.0f} MB of a breadth-first run:")
        for words in _POLICIES:
            print(f"  {words}: {(_peak_mb(job, *words.split()) - plain) * 1e6 / count:.0f}")
