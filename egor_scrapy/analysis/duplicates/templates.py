"""Removes the template from a text, judging by how many other texts have each of its passages.

No count alone marks a template, for an article may be copied a thousand times. A page's own text is its
rarest passage of some length, with all that is about as rare; what is much commoner is template. So a
page with nothing of its own but a counter is judged by all of its text.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from egor_scrapy.analysis.duplicates.shingles import IN_TITLE, WIDTH, Texts, Words, shingles_of

PASSAGE = 8  # words; fewer are an edit, a counter or a token
_FEW = 8  # texts that may have a passage without its being a template
_MOST_BITS = 26  # 128 MiB. Collisions then raise all counts alike, which the rule above allows for
_FULL = np.iinfo(np.uint16).max


class Template:
    """What repeats among some texts: those of a host, or all."""

    def __init__(self, texts: Texts, numbers: Collection[int]) -> None:
        # On a host of few pages, the template is what nearly all of them have.
        self._few = min(_FEW, max(len(numbers) - 2, 2))
        bits = min((16 * sum(map(texts.size, numbers)) + 1).bit_length(), _MOST_BITS)
        self._shift = np.uint64(64 - bits)
        self._counts = np.zeros(2**bits, np.uint16)
        for number in numbers:
            cells = self._cells(texts[number])
            self._counts[cells] = np.minimum(self._counts[cells], _FULL - 1) + 1  # repeats count once

    def _cells(self, words: Words) -> NDArray[np.int64]:
        """Two for each shingle, as in a count-min sketch: the lesser of their counts is its own."""
        shingles = shingles_of(words)
        return (np.array([shingles, shingles << np.uint64(_MOST_BITS)]) >> self._shift).view(np.int64)

    def removed_from(self, words: Words) -> Words:
        if len(words) < PASSAGE:
            return words
        counts = self._counts[self._cells(words)].min(axis=0)
        if counts.max() <= self._few:
            return words
        edge = np.zeros(WIDTH - 1, np.uint16)
        of_words = _greatest_in_runs(np.concatenate([edge, counts, edge]))
        rarest = int(np.partition(_greatest_in_runs(of_words), PASSAGE - WIDTH)[PASSAGE - WIDTH])
        # A product's name, however short, sets its page apart.
        rarest = int(of_words[(words & IN_TITLE).astype(bool)].min(initial=rarest))
        return words[of_words <= min(max(self._few, 2 * rarest), _FULL)]


def _greatest_in_runs(counts: NDArray[np.uint16]) -> NDArray[np.uint16]:
    length = len(counts) - WIDTH + 1
    greatest = counts[:length]
    for start in range(1, WIDTH):
        greatest = np.maximum(greatest, counts[start : start + length])
    return greatest
