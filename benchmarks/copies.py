"""Generated text, and jobs made of it with no crawl, for the benchmarks of duplicates and mirrors."""

import random
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.web.warc.write import Capture

_LETTERS = random.Random(0)
_WORDS = ["".join(_LETTERS.choices("etaoinshrdlucmfp", k=_LETTERS.randint(2, 9))) for _ in range(20_000)]
_ZIPF = list(accumulate(1 / rank for rank in range(2, len(_WORDS) + 2)))


class Page(NamedTuple):
    url: str
    html: str
    links: tuple[str, ...] = ()
    address: str = ""


def prose(key: object, words: int) -> str:
    """The same key gives the same text."""
    return " ".join(random.Random(str(key)).choices(_WORDS, cum_weights=_ZIPF, k=words))


def edited(text: str, key: object, share: float) -> str:
    """With a share of its words replaced, here and there."""
    words, chance = text.split(), random.Random(str(key))
    for place in chance.sample(range(len(words)), round(len(words) * share)):
        words[place] = chance.choice(_WORDS)
    return " ".join(words)


def write_job(path: Path, pages: Iterable[Page]) -> None:
    job = JobWriter(path)
    try:
        for page in pages:
            body = page.html.encode()
            head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n"
            capture = Capture(page.url, 0, 0, page.address, b"")
            records, digest = capture.stored(head, body, chunked=False, truncated="")
            visit = Visit(page.url, 0, status=200, address=page.address, digest=digest, links=page.links)
            job.record(visit, records)
        job.commit()
        save(job, JobState(job), last=True)
    finally:
        job.close()
