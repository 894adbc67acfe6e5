"""A URL that a script has asked for may be linked to as well, before or after."""

from egor_scrapy.job.store.entry import EMBEDDED, FOR_SCRIPT, Entry
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.rules.content_types import HTML_TYPES, Types, wants_reply
from egor_scrapy.rules.outcomes import State


def script_file_entry(depth: int) -> Entry:
    """It has the most hops that an entry can, so that any link to it is a better offer, and is merged."""
    return Entry(flags=FOR_SCRIPT, hops=255, depth=depth)


def is_unread_page(url: str, entry: Entry, journal: Journal, types: Types) -> bool:
    """Whether a URL that a link leads to has only been fetched as a file, so that no spider has seen it."""
    if entry.flags & FOR_SCRIPT or entry.state != State.FETCHED or not entry.visit:
        return False
    if not (visit := journal.get(entry.visit)).for_script or visit.status >= 400:
        return False
    if entry.flags & EMBEDDED:
        return visit.status == 200 and visit.type in HTML_TYPES
    return visit.status >= 300 or wants_reply(url, {b"content-type": [visit.type.encode()]}, types)
