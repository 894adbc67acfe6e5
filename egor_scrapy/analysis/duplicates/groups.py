"""From documents to groups of copies."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Literal, NamedTuple

from egor_scrapy import progress
from egor_scrapy.analysis.document import Document, Unreadable
from egor_scrapy.analysis.duplicates.near import NearCopies
from egor_scrapy.analysis.duplicates.shingles import Texts, Words, hashed_words
from egor_scrapy.analysis.duplicates.templates import PASSAGE, Template
from egor_scrapy.analysis.readers.content import NotInstalled
from egor_scrapy.errors import printable
from egor_scrapy.rules.urls import origin_of

Say = Callable[[str], None]
_Page = tuple[int, bool, int, str]  # sorts the page that is best kept first, and ends in its URL


class DuplicateGroup(NamedTuple):
    kind: Literal["exact", "near"]  # exact: all have one body, byte for byte
    urls: list[str]  # the one to keep comes first
    similarity: float  # the least resemblance by which a page was joined to the group


def find_duplicates(documents: Iterable[Document], threshold: float, say: Say) -> list[DuplicateGroup]:
    """Largest first. No page is in two groups. `say` is told of documents whose text cannot be read."""
    with ExitStack() as scratch:
        whole, of_host, own = (Texts(scratch.enter_context(TemporaryFile())) for _ in range(3))
        bodies = _read(documents, whole, say)
        order = _remove_host_templates(bodies, whole, of_host)
        shared = Template(of_host, range(len(of_host)))  # such as a theme that many hosts use
        for number in range(len(of_host)):
            own.append(shared.removed_from(of_host[number]))
        del shared
        near = NearCopies(own, lambda number: whole[order[number]], threshold)
        by_words: dict[bytes, int] = {}
        for number, body in enumerate(order):
            if whole.size(body) >= PASSAGE:
                # Identical texts on two hosts may have had different templates removed, so join them here.
                if (
                    first := by_words.setdefault(hashlib.sha256(whole[body].data).digest(), number)
                ) != number:
                    near.groups.join(first, number)
                near.add(number)
    groups = []
    for numbers in near.groups.sets():
        similarity = min(near.weakest.get(number, 1.0) for number in numbers)
        pages = [page for number in numbers for page in bodies.pop(order[number])]
        groups.append(DuplicateGroup("near", _urls(pages), round(similarity, 3)))
    groups += [DuplicateGroup("exact", _urls(pages), 1.0) for pages in bodies.values() if len(pages) > 1]
    return sorted(groups, key=lambda group: (-len(group.urls), group.urls[0]))


def _urls(pages: list[_Page]) -> list[str]:
    return [page[-1] for page in sorted(pages)]


def _read(documents: Iterable[Document], texts: Texts, say: Say) -> dict[int, list[_Page]]:
    """The pages that have each body, by the number of its text."""
    numbers: dict[bytes, int] = {}
    bodies: dict[int, list[_Page]] = {}
    missing: Counter[str] = Counter()
    for document in documents:
        url, number = document.url, numbers.setdefault(hashlib.sha256(document.body).digest(), len(texts))
        bodies.setdefault(number, []).append((document.depth, not url.startswith("https:"), len(url), url))
        if number == len(texts):
            texts.append(_words(document, missing, say))
    for remedy, count in missing.items():
        say(f"Only exact copies are found of {count:,} of the documents. {remedy}")
    return bodies


def _words(document: Document, missing: Counter[str], say: Say) -> Words:
    try:
        return hashed_words(document.text, document.title)
    except NotInstalled as error:
        missing[str(error)] += 1
    except Unreadable as error:
        say(printable(f"Only exact copies are found of {document.url}: {error}"))
    return hashed_words("")


def _remove_host_templates(bodies: dict[int, list[_Page]], whole: Texts, out: Texts) -> list[int]:
    """Returns the body of each text in `out`. Their order does not depend on the order of fetching."""
    by_origin: dict[str, set[int]] = {}
    for body, pages in bodies.items():
        for page in pages:
            by_origin.setdefault(origin_of(page[-1]), set()).add(body)
    done: dict[int, None] = {}
    # A body on several hosts is handled with the largest, whose template is clearest.
    origins = sorted(by_origin, key=lambda origin: (-len(by_origin[origin]), origin))
    for origin in progress.track(origins, "Comparing each host's pages", len(origins)):
        if left := [body for body in by_origin[origin] if body not in done]:
            template = Template(whole, by_origin[origin])
            for body in sorted(left, key=lambda body: min(bodies[body])):
                out.append(template.removed_from(whole[body]))
                done[body] = None
    return list(done)
