"""Which pages to open."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from zlib import crc32

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.stored import StoredPage, is_web_page
from egor_scrapy.rules.shapes import family_of

PER_SHAPE, MOST_PAGES = 3, 300


def web_pages(job: Snapshot) -> Iterator[StoredPage]:
    for page in job.pages():
        visit = job.journal.get(page.serial)
        if is_web_page(visit) and visit.status == 200 and not visit.redirect:
            yield page


def sample(pages: Iterable[StoredPage]) -> tuple[list[StoredPage], int]:
    """A few of each URL shape, and the count of all. The choice is by hash, so the next run repeats it.

    Seeds come first in their shapes. Where shapes are too many, those with the most pages come first.
    """
    chosen: dict[str, list[StoredPage]] = {}
    sizes: dict[str, int] = {}
    for page in pages:
        family = family_of(page.url.replace("#", "/", 1))  # the routes of an app have shapes too
        sizes[family] = sizes.get(family, 0) + 1
        few = [*chosen.get(family, ()), page]
        chosen[family] = sorted(few, key=lambda each: (each.depth > 0, crc32(each.url.encode())))[:PER_SHAPE]
    turns = zip_longest(*(chosen[family] for family in sorted(sizes, key=lambda family: -sizes[family])))
    return list(islice(filter(None, chain.from_iterable(turns)), MOST_PAGES)), sum(sizes.values())
