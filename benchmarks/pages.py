"""The pages of the generated web: the same on every run, and cheap enough not to limit a crawler."""

import random
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import Literal

Kind = Literal["full", "small", "chain", "skewed"]

ROBOTS = b"User-agent: *\nDisallow: /private/\n"

_SECTIONS = ("news", "guides", "reviews", "people", "places", "science", "opinion")
_SLUGS = ("first-look", "field-notes", "a-short-history", "questions-answered", "in-depth")
_COMMON = "the of and to a in is that for it as was with be by on not this are or from at which but have"
_PARAGRAPHS = 4096
# With the home, skip and private links, these make 76.
_MENU_LINKS, _TEXT_LINKS, _CHILD_LINKS, _AWAY_LINKS = 24, 34, 10, 5


def path_of(page: int) -> str:
    return f"/{_SECTIONS[page % 7]}/{_SLUGS[page % 5]}-{page}.html" if page else "/"


def page_of(path: str) -> int | None:
    digits = path.removesuffix(".html").rpartition("-")[2]
    page = int(digits) if digits.isdecimal() and len(digits) < 19 else 0
    return page if path == path_of(page) else None


class Pages:
    """Every page of a host can be reached from its home page, without leaving the host."""

    def __init__(self, *, kind: Kind, pages: int, origins: list[str], seed: int = 1) -> None:
        self._count, self._origins = pages, origins
        self._random = random.Random(seed)
        self._words = _COMMON.split() + [self._word() for _ in range(8000)]
        # Zipf's law, so that the text compresses about as prose does.
        self._weights = list(accumulate(1 / rank for rank in range(2, len(self._words) + 2)))
        self._paragraphs = [self._prose(self._random.randint(94, 134)) for _ in range(_PARAGRAPHS)]
        self._labels = [self._prose(3).rstrip(".") for _ in range(997)]
        self._item = lru_cache(maxsize=100_000)(self._list_item)
        self._menu = "".join(self._item(n % pages) for n in range(1, _MENU_LINKS + 1))
        makers = {"full": self._full, "small": self._small, "chain": self._chain, "skewed": self._skewed}
        self._make: Callable[[int, int], str] = makers[kind]

    def body(self, host: int, page: int) -> bytes:
        self._random.seed(page * len(self._origins) + host)
        return self._make(host, page).encode()

    def _full(self, host: int, page: int) -> str:
        texts = self._random.choices(self._paragraphs, k=_TEXT_LINKS)
        targets = self._random.choices(range(self._count), k=_TEXT_LINKS)
        article = "".join(
            f'<p class="copy">{text} <a href="{path_of(target)}">{self._labels[target % 997]}</a></p>\n'
            for text, target in zip(texts, targets, strict=True)
        )
        related = "".join(
            self._item((page * _CHILD_LINKS + n + 1) % self._count) for n in range(_CHILD_LINKS)
        )
        away = "".join(
            f'<li><a href="{origin}/" rel="noopener">A partner</a></li>\n'
            for origin in self._random.choices(self._origins, k=_AWAY_LINKS)
        )
        return self._document(
            page,
            '<header class="masthead"><a class="skip" href="#main">Skip</a> <a href="/">Home</a>\n'
            f'<nav aria-label="Sections"><ul class="menu">\n{self._menu}</ul></nav></header>\n'
            f'<main id="main"><article class="story"><h1>{self._labels[(page + host) % 997]}</h1>\n{article}'
            f'</article>\n<aside><h2>Read on</h2><ul class="cards">\n{related}</ul></aside></main>\n'
            f'<footer><ul>\n{away}</ul><a href="/private/account">Your account</a></footer>',
        )

    def _small(self, host: int, page: int) -> str:
        children = range(page * _CHILD_LINKS + 1, min((page + 1) * _CHILD_LINKS + 1, self._count))
        links = "".join(map(self._item, [0, *children]))
        return self._document(page, f"<p>{self._prose(60)}</p>\n<ul>\n{links}</ul>")

    def _skewed(self, host: int, page: int) -> str:
        """Some sites and some pages have far more links to them. The first of each have the most."""

        def popular(count: int) -> int:
            return int(self._random.random() ** 3 * count)

        children = range(2 * page + 1, min(2 * page + 3, self._count))
        own = "".join(map(self._item, [*children, *(popular(self._count) for _ in range(8))]))
        urls = (self._origins[popular(len(self._origins))] + path_of(popular(self._count)) for _ in range(3))
        away = "".join(f'<li><a href="{url}">Elsewhere</a></li>\n' for url in urls)
        return self._document(page, f"<p>{self._prose(60)}</p>\n<ul>\n{own}{away}</ul>")

    def _chain(self, host: int, page: int) -> str:
        link = f'<a rel="next" href="{path_of(page + 1)}">Next</a>' if page + 1 < self._count else ""
        return self._document(page, f"<p>{self._prose(150)}</p>\n{link}")

    def _document(self, page: int, body: str) -> str:
        return (
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{self._labels[page % 997]}</title>\n"
            "<style>body{margin:0 auto;max-width:46rem}.menu{display:flex}</style></head>\n"
            f"<body>\n{body}\n</body></html>\n"
        )

    def _list_item(self, page: int) -> str:
        return (
            f'<li class="item"><a href="{path_of(page)}"><span>{self._labels[page % 997]}</span></a></li>\n'
        )

    def _word(self) -> str:
        syllables = self._random.randint(2, 4)
        return "".join(
            self._random.choice("bcdfghlmnprsttvw") + self._random.choice("aeeiou") for _ in range(syllables)
        )

    def _prose(self, length: int) -> str:
        words = self._random.choices(self._words, cum_weights=self._weights, k=length)
        return " ".join(" ".join(words[n : n + 15]).capitalize() + "." for n in range(0, length, 15))
