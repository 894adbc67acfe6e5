"""Making fetched pages due again. The mark is the entry's reason, which the page's next Visit replaces."""

import json
from collections.abc import Iterable, Iterator

from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import FOR_SCRIPT, Entry, to_entries
from egor_scrapy.job.store.listfile import Block
from egor_scrapy.rules.keys import is_request_key
from egor_scrapy.rules.outcomes import Reason, State


def in_scope(state: JobState, url: str, entry: Entry) -> bool:
    limit = state.scope.options.deepest
    if limit is not None and entry.depth > limit:
        return False
    return not (state.judge.is_elsewhere(url) or state.judge.refusal(url, entry))


def _is_safe_to_repeat(state: JobState, url: str, entry: Entry) -> bool:
    """A spider's POST may act on the site, and a Request with dont_filter is made anew by its parent."""
    if not is_request_key(url):
        return True
    fields = json.loads(state.job.journal.saved_request(url, entry) or "{}")
    return fields.get("method") == "GET" and not fields.get("source")


def _mark(state: JobState, url: str, entry: Entry) -> bool:
    if entry.state not in (State.FETCHED, State.FAILED) or url in state.out or entry.flags & FOR_SCRIPT:
        return False
    if not (in_scope(state, url, entry) and _is_safe_to_repeat(state, url, entry)):
        return False
    state.put(url, entry._replace(reason=Reason.DUE_AGAIN), entry)
    return True


def unmark(state: JobState, url: str, entry: Entry) -> None:
    last = state.job.journal.get(entry.visit)
    state.put(url, entry._replace(reason=last.reason if last.state == entry.state else Reason.NONE), entry)


def mark(state: JobState, urls: Iterable[str]) -> list[str]:
    """Returns those that are now due."""
    marked = []
    for url, entry in state.known.find(sorted(urls)).items():
        if _mark(state, url, entry):
            marked.append(url)
        state.job.bound_overlay()
    return marked


def _fetched(blocks: Iterable[Block]) -> Iterator[tuple[str, Entry]]:
    for urls, rows in blocks:
        places = (rows["state"] == State.FETCHED).nonzero()[0]
        yield from zip((urls[at] for at in places), to_entries(rows[places]), strict=True)


def mark_all(state: JobState, *, before: int) -> int:
    """The pages last visited before a serial. Returns how many are now due."""
    count = 0
    for url, entry in _fetched(state.known.blocks()):
        if entry.visit < before:
            count += _mark(state, url, entry)
        state.job.bound_overlay()
    return count
