"""A run that revisits the watched pages, and fetches nothing else."""

from egor_scrapy.planner.desk import Desk
from egor_scrapy.planner.recrawl.again import mark
from egor_scrapy.rules.watched import Watched
from egor_scrapy.store.visit import Visit


class Watching:
    def __init__(self, desk: Desk, patterns: tuple[str, ...]) -> None:
        ledger = self._ledger = desk.ledger
        self.watched = desk.only = Watched(patterns)
        mark(ledger, self.watched.pages)
        for block in ledger.known.blocks() if self.watched.prefixes else ():
            mark(ledger, [url for url in block.urls if url.startswith(self.watched.prefixes)])

    def follow(self, visit: Visit) -> None:
        """To watch a page that redirects is to watch where it leads."""
        target, ledger = visit.redirect, self._ledger
        if target and visit.url in self.watched.pages and target not in self.watched:
            self.watched.pages.add(target)
            if not mark(ledger, [target]) and (entry := ledger.known.get(target)):
                ledger.put(target, entry, entry)  # it may have been passed over, and can now be drawn
