"""Making fetched pages due again. The mark is the entry's reason, which the page's next Visit replaces."""

import json
from collections.abc import Iterable, Iterator

from egor_scrapy.planner.ledger import Ledger
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.store.entry import Entry, to_entries
from egor_scrapy.store.listfile import Block


def in_scope(ledger: Ledger, url: str, entry: Entry) -> bool:
    limit = ledger.scope.options.depth_limit
    if limit is not None and entry.depth > limit:
        return False
    return not ledger.refusal(url, entry)


def _is_safe_to_repeat(ledger: Ledger, url: str, entry: Entry) -> bool:
    """A spider's POST may act on the site, and a Request with dont_filter is made anew by its parent."""
    if "#" not in url:
        return True
    saved = (ledger.job.journal.get(entry.parent).requests or {}).get(url) if entry.parent else None
    fields = json.loads(saved or "{}")
    return fields.get("method") == "GET" and not fields.get("source")


def _mark(ledger: Ledger, url: str, entry: Entry) -> bool:
    if entry.state not in (State.FETCHED, State.FAILED) or url in ledger.out:
        return False
    if not (in_scope(ledger, url, entry) and _is_safe_to_repeat(ledger, url, entry)):
        return False
    ledger.put(url, entry._replace(reason=Reason.DUE_AGAIN), entry)
    return True


def mark(ledger: Ledger, urls: Iterable[str]) -> list[str]:
    """Gives those that are now due."""
    marked = []
    for url, entry in ledger.known.find(sorted(urls)).items():
        if _mark(ledger, url, entry):
            marked.append(url)
        ledger.bound_overlay()
    return marked


def _fetched(blocks: Iterable[Block]) -> Iterator[tuple[str, Entry]]:
    for urls, rows in blocks:
        places = (rows["state"] == State.FETCHED).nonzero()[0]
        yield from zip((urls[at] for at in places), to_entries(rows[places]), strict=True)


def mark_all(ledger: Ledger, *, before: int) -> int:
    """The pages last visited before a serial. Gives how many are now due."""
    count = 0
    for url, entry in _fetched(ledger.known.blocks()):
        if entry.visit < before:
            count += _mark(ledger, url, entry)
        ledger.bound_overlay()
    return count
