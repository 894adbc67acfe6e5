"""How a URL's entry is shown."""

from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.summary import shown_reason
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import Reason, State


def as_row(url: str, entry: Entry, depth_limit: int | None) -> dict[str, str | int | None]:
    reason = shown_reason(entry.state, entry.reason, entry.depth, depth_limit)
    words = [each.label for each in (reason, Reason(entry.cause)) if each]
    return {
        "url": url_of(url),
        "state": State(entry.state).label,
        "depth": entry.depth,
        "status": entry.status or None,
        "reason": ": ".join(words) or None,
    }
