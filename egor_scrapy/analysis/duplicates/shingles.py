"""A text as hashed words, and Broder's shingles of them: every run of a few words."""

import os
import re
from array import array
from typing import IO
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from egor_scrapy.analysis.words import words_in
from egor_scrapy.web.pages.stamps import without_stamps

WIDTH = 4  # words in a shingle
IN_TITLE = np.uint32(1)  # the bit of a word's hash which says that the title has it too

Words = NDArray[np.uint32]
Shingles = NDArray[np.uint64]

_MIX = np.uint64(0x9E3779B97F4A7C15)
# Thai, Lao, Burmese, Khmer, kana and Han put no spaces between words, so each character stands for one.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def _split(text: str) -> list[str]:
    text = without_stamps(text.lower())
    return words_in(text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text))


def hashed_words(text: str, title: str = "") -> Words:
    words: Words = np.fromiter(map(crc32, " ".join(_split(text)).encode().split()), np.uint32) & ~IN_TITLE
    for word in {word for word in _split(title[:200]) if len(word.encode()) > 2 and word.isalpha()}:
        words[words == crc32(word.encode()) & ~IN_TITLE] |= IN_TITLE
    return words


def shingles_of(words: Words) -> Shingles:
    """One for each place, in order. Fewer words than `WIDTH` make one shingle."""
    plain = (words | IN_TITLE).astype(np.uint64)
    count = max(len(words) - WIDTH + 1, 1)
    shingles = plain[:count] * _MIX
    for start in range(1, min(WIDTH, len(words))):
        shingles ^= shingles >> np.uint64(29)
        shingles += plain[start : start + count]
        shingles *= _MIX
    return shingles


def distinct(shingles: Shingles) -> Shingles:
    ordered = np.sort(shingles)  # several times quicker than np.unique at this size
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def resemblance(first: Shingles, second: Shingles) -> float:
    """Of two distinct sets: the shingles in both, over the shingles in either."""
    either = len(distinct(np.concatenate([first, second])))
    return (len(first) + len(second) - either) / either


class Texts:
    """Numbered texts in a scratch file, since a large job's words do not fit in memory."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._file = scratch
        self._ends = array("Q", [0])

    def __len__(self) -> int:
        return len(self._ends) - 1

    def append(self, words: Words) -> None:
        self._file.write(words.tobytes())
        self._ends.append(self._ends[-1] + len(words))

    def size(self, number: int) -> int:
        return self._ends[number + 1] - self._ends[number]

    def __getitem__(self, number: int) -> Words:
        self._file.flush()
        data = os.pread(self._file.fileno(), 4 * self.size(number), 4 * self._ends[number])
        return np.frombuffer(data, np.uint32)
