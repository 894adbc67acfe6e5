"""What the pages compared so far say about one root being a mirror of another."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from egor_scrapy.rules.mirror_roots import is_under, roots_of

SAMPLE = 16  # pages that must be copies before any is skipped
_OF_A_SECTION = 2  # and those of the URL's own part of the site, which may be the mirror's own
_TRIED = 4  # URLs of such a part that are fetched while the rest wait for what they show
_SECTION_DEPTH = 2
_FORGIVEN = 100  # one page in this many may differ
_MOST = 10_000


class MirrorPair:
    def __init__(self, mirror: str, original: str) -> None:
        self.mirror, self.original = mirror, original
        self.skipped = 0
        self.lead = 0  # how many more pages were fetched from the original than from the mirror
        self.same: Counter[str] = Counter()  # by directory of the mirror, with those below it
        self._different: Counter[str] = Counter()
        self._tried: Counter[str] = Counter()
        self._own_links: set[str] | None = None

    def original_of(self, url: str) -> str | None:
        inside = is_under(url, self.mirror, rival=self.original)
        return self.original + url[len(self.mirror) :] if inside else None

    def copy_of(self, url: str) -> str | None:
        inside = is_under(url, self.original, rival=self.mirror)
        return self.mirror + url[len(self.original) :] if inside else None

    def leads_further(self, links: Iterable[str], original_links: Iterable[str]) -> bool:
        """Whether a page of the mirror links to pages of its own that no page before it did.

        Such pages cannot be skipped without losing what is behind them. The first page brings the menu.
        """
        theirs = set(original_links)
        own = {link for link in links if (other := self.original_of(link)) and not {other, link} & theirs}
        if self._own_links is None:
            self._own_links = own
            return False
        new = own - self._own_links
        self._own_links.update(islice(new, max(_MOST - len(self._own_links), 0)))
        return bool(new)

    def count(self, url: str, *, same: bool) -> None:
        if url == self.mirror:
            return  # the front page is where a mirror speaks of itself
        counts = self.same if same else self._different
        counts.update(folder for folder in self._folders(url) if folder in counts or len(counts) < _MOST)

    def _is_clean(self, folder: str) -> bool:
        return self._different[folder] * _FORGIVEN <= self.same[folder]

    @property
    def is_confirmed(self) -> bool:
        """In any part."""
        return any(count >= SAMPLE and self._is_clean(folder) for folder, count in self.same.items())

    def covers(self, url: str) -> bool:
        """Whether a URL of the mirror is in a part of it that has proved to be nothing but copies."""
        folders = self._folders(url)
        if self.same[folders[-1]] < _OF_A_SECTION:
            return False
        for folder in reversed(folders):
            if not self._is_clean(folder):
                return False
            if self.same[folder] >= SAMPLE:
                return True
        return False

    def can_wait(self, url: str) -> bool:
        """Whether a URL that is not covered may soon be. If not, it is counted as fetched.

        A mirror that skips gets ahead of its original, and its pages prove nothing until their twins come.
        """
        folders = self._folders(url)
        if self.same[self.mirror] < SAMPLE or not all(map(self._is_clean, folders)):
            return False
        if self._tried[folders[-1]] >= _TRIED:
            return True
        if folders[-1] in self._tried or len(self._tried) < _MOST:
            self._tried[folders[-1]] += 1
        return False

    def _folders(self, url: str) -> list[str]:
        """From the mirror's root down. A directory's front page counts for the directory above."""
        page = url.removesuffix("index.html").removesuffix("/")
        folders = (
            [root for root in roots_of(page) if len(root) > len(self.mirror)] if page.count("/") > 2 else []
        )
        return [self.mirror, *folders[:_SECTION_DEPTH]]
