"""Learns each host's template from a sample of its pages, before any is exported.

The sample depends on the URLs alone, so the result is the same for any number of workers.
"""

import re
from bisect import insort
from collections.abc import Iterable, Iterator
from contextlib import closing
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter

from egor_scrapy.analysis.export.fields import RowSpec
from egor_scrapy.analysis.export.pool import read_rows
from egor_scrapy.analysis.readers.page.repeats import FEW_PAGES, template_of
from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.rules.urls import host_of

_SAMPLE = 16  # pages of a host
_MAX_HOSTS = 5000
_NO_PAGE = re.compile(
    r"\.(?:avif|css|gif|ico|jpe?g|js|json|mp[34]|pdf|png|svg|ttf|webp|woff2?)(?:\?|$)", re.I
)


def with_templates(
    pages: Iterable[StoredPage], among: Iterable[StoredPage], spec: RowSpec, processes: int
) -> Iterator[StoredPage]:
    """`among` is all pages of the job. It is read only if `spec` asks for a main part."""
    wanted = spec.main_text or {"main_text", "markdown"}.intersection(spec.fields)
    templates = _learn(_sample(among), spec.seconds, processes) if wanted else {}
    for page in pages:
        yield page._replace(template=templates.get(host_of(page.url), ())) if templates else page


def _sample(pages: Iterable[StoredPage]) -> list[StoredPage]:
    """Host by host."""
    hosts: dict[str, list[tuple[bytes, StoredPage]]] = {}
    for page in pages:
        if ((host := host_of(page.url)) in hosts or len(hosts) < _MAX_HOSTS) and not _NO_PAGE.search(
            page.url
        ):
            chosen = hosts.setdefault(host, [])
            insort(chosen, (blake2b(page.url.encode(), digest_size=8).digest(), page), key=itemgetter(0))
            del chosen[_SAMPLE:]
    return [page for chosen in hosts.values() if len(chosen) >= FEW_PAGES for _, page in chosen]


def _learn(sample: list[StoredPage], seconds: float, processes: int) -> dict[str, tuple[int, ...]]:
    """A page that cannot be read is passed over here, and named when its turn comes."""
    with closing(read_rows(sample, RowSpec(("_paragraphs",), seconds=seconds), processes)) as outcomes:
        return {
            host: template_of([dict(row["_paragraphs"]) for _, row in rows if isinstance(row, dict)])
            for host, rows in groupby(outcomes, lambda outcome: host_of(outcome[0].url))
        }
