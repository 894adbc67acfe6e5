"""A run that revisits the watched pages, and fetches nothing else."""

from egor_scrapy.job.mark_due import mark
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.tasks import Tasks
from egor_scrapy.rules.watched import Watched


class Watching:
    def __init__(self, tasks: Tasks, patterns: tuple[str, ...]) -> None:
        state = self._state = tasks.state
        self.watched = tasks.only = Watched(patterns)
        mark(state, self.watched.pages)
        for block in state.known.blocks() if self.watched.prefixes else ():
            mark(state, [url for url in block.urls if url.startswith(self.watched.prefixes)])

    def follow(self, visit: Visit) -> None:
        """To watch a page that redirects is to watch where it leads."""
        target, state = visit.redirect, self._state
        if target and visit.url in self.watched.pages and target not in self.watched:
            self.watched.pages.add(target)
            if not mark(state, [target]) and (entry := state.known.get(target)):
                state.put(target, entry, entry)  # it may have been passed over, and can now be drawn
