"""A focused crawl: URLs go first whose anchor text, own words and linking page are like a query."""

import re
from collections import Counter
from math import sqrt
from urllib.parse import unquote

import numpy as np
from numpy.typing import ArrayLike
from Stemmer import Stemmer

from egor_scrapy.errors import BadInput
from egor_scrapy.planner.orders.graph import Column, Ids, LinkGraph, Scores
from egor_scrapy.planner.orders.order import Order, OrderOptions, SeenPage

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_words = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]").findall
_STOP_WORDS = frozenset(
    re.findall(r"\w+", "a an and are as at be by for from how in is it of on or that the this to what with")
)
_URL_WEIGHT = 0.5


class Similarity:
    """The cosine between a text's counts of Porter stems and a query's stems: from 0 to 1."""

    def __init__(self, query: str) -> None:
        if not (words := _words(query.casefold())):
            raise BadInput('A query is needed. Give some words with --query "WORDS" (EGOR_ORDER_QUERY).')
        self._stemmer = Stemmer("porter")
        self._stop_words = frozenset() if _STOP_WORDS.issuperset(words) else _STOP_WORDS
        self._stems = set(self._stemmer.stemWords([w for w in words if w not in self._stop_words]))
        # Stemming changes at most the last two letters that it keeps, so most texts need none.
        self._beginnings = {stem[: max(len(stem) - 2, min(len(stem) - 1, 3), 1)] for stem in self._stems}

    def may_match(self, text: str) -> bool:
        return any(map(text.casefold().__contains__, self._beginnings))

    def __call__(self, text: str) -> float:
        if not self.may_match(text):
            return 0.0
        words = [word for word in _words(text.casefold()) if word not in self._stop_words]
        counts = Counter(self._stemmer.stemWords(words))
        shared = sum(counts[stem] for stem in self._stems)
        return shared / sqrt(len(self._stems) * sum(n * n for n in counts.values())) if shared else 0.0


class ByQuery(Order):
    """A URL's best link counts: its anchor text and its page. The URL's own words add half as much."""

    needs_text = True

    def __init__(self, options: OrderOptions) -> None:
        super().__init__(options)
        self._similarity = Similarity(options.query)
        self._best_link = Column()

    def see(self, graph: LinkGraph, page: SeenPage) -> None:
        links = np.full(len(page.links), self._similarity(page.text))
        if self._similarity.may_match(" ".join(page.anchors)):
            links += list(map(self._similarity, page.anchors))
        best = self._best_link.first(len(graph))
        best[page.links] = np.maximum(best[page.links], links)

    def score(self, url: str) -> float:
        return _URL_WEIGHT * self._similarity(unquote(url.partition("://")[2]))

    def scores(self, graph: LinkGraph, waiting: Ids) -> ArrayLike:
        scores: Scores = self._best_link.first(len(graph))[waiting] + super().scores(graph, waiting)
        return scores
