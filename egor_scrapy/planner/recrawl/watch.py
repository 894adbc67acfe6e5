"""The policy of a run that revisits the watched pages, and fetches nothing else."""

from egor_scrapy.job.mark_due import mark
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.planner.policy import Policy
from egor_scrapy.rules.watched import Watched


class WatchedOnly(Policy):
    def __init__(self, state: JobState, patterns: tuple[str, ...]) -> None:
        self._state, self._watched = state, Watched(patterns)

    def start(self) -> None:
        state, prefixes = self._state, self._watched.prefixes
        mark(state, self._watched.pages)
        for block in state.known.blocks() if prefixes else ():
            mark(state, [url for url in block.urls if url.startswith(prefixes)])

    def covers(self, url: str) -> bool:
        return url in self._watched

    def on_visit(self, serial: int, visit: Visit) -> None:
        """If a watched page redirects, its target is watched too."""
        target, state, watched = visit.redirect, self._state, self._watched
        if visit.kind is Kind.PAGE and target and visit.url in watched.pages and target not in watched:
            watched.pages.add(target)
            if not mark(state, [target]) and (entry := state.known.get(target)):
                state.put(target, entry, entry)  # it may have been skipped, and can now be drawn
