"""Telling the new owners of an agent's sites which of their pages it holds, a part at a time."""

from collections.abc import Iterator

from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.agents.letters import held_visits, pages_to_hand_over, wait_visits
from egor_scrapy.rules.ownership import Share

_LETTER_PAGES = 1000
_BLOCKS_AT_ONCE = 100


class Handover:
    """Nothing of it is saved: one that a crash cuts short begins again."""

    def __init__(self, state: JobState, share: Share) -> None:
        self._state, self._share = state, share
        self._blocks: Iterator[dict[str, dict[str, Entry]]] | None = None
        self._is_read = False
        self._pages: dict[str, dict[str, Entry]] = {}  # by owner
        self._waits: dict[str, list[Visit]] = {}

    @property
    def is_all_taken(self) -> bool:
        return self._is_read and not (self._pages or self._waits)

    def advance(self) -> None:
        """It begins once no URL of those sites is out, so that no page comes after it."""
        if self._blocks is None:
            if not all(map(self._share.owns, self._state.out)):
                return
            self._blocks = pages_to_hand_over(self._state, self._share)
            self._waits = wait_visits(self._state, self._share)
        for _ in range(_BLOCKS_AT_ONCE):
            if any(len(pages) >= _LETTER_PAGES for pages in self._pages.values()):
                return
            if (block := next(self._blocks, None)) is None:
                self._is_read = True
                return
            for owner, pages in block.items():
                self._pages.setdefault(owner, {}).update(pages)

    def take(self, owner: str) -> list[Visit]:
        return self._waits.pop(owner, []) + held_visits(self._state, self._pages.pop(owner, {}))
