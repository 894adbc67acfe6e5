"""The families of URLs with most pending, what each has brought, and a pattern that would stop it."""

import re
from collections import Counter
from typing import NamedTuple

from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import NOT_DUE
from egor_scrapy.planner.traps.yields import Yield, read_yields
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.shapes import family_of

_MOST_COUNTED = 200_000  # families; then the smaller half is forgotten
_STEMS = {"N": r"\d[^/?]*", "*": "[^/?]+", "**": "[^?]*"}


class PendingFamily(NamedTuple):
    family: str
    pending: int
    pages: int  # fetched, and judged for their yield
    fruitful: int
    example: str
    exclude: str


def _segment_pattern(segment: str) -> str:
    stem, dot, extension = segment.partition(".")
    return _STEMS.get(stem, re.escape(stem)) + re.escape(dot + extension)


def _name_pattern(name: str) -> str:
    spellings = {"N": r"[N\d]+", "[": r"(\[|%5B)", "]": "(]|%5D)"}
    return "".join(spellings.get(letter) or re.escape(letter) for letter in name)


def pattern_for(family: str, example: str) -> str:
    """It matches every URL of the family, and may match some of shapes that are much like it."""
    site, _, shape = family.partition("/")
    path, has_query, names = shape.partition("?")
    host = r"[^/]+\." + re.escape(site[2:]) if site.startswith("*.") else r"(www\.)?" + re.escape(site)
    query = "".join(f"(?=.*[?&]{_name_pattern(name)}=)" for name in names.split("&") if name not in ("", "*"))
    pattern = rf"^https?://{host}(:\d+)?/" + "/".join(map(_segment_pattern, path.split("/")))
    pattern += query + r"\?" if has_query else "(#|$)" if "#" in example else "$"
    return (
        pattern if re.search(pattern, example) else f"(?i){pattern}"
    )  # a shape's extension is in lower case


def pending_families(state: JobState, most: int) -> list[PendingFamily]:
    """URLs past the depth limit do not count. `most` may be 0, for all."""
    options, counts = state.scope.options, Counter[str]()
    examples: dict[str, str] = {}
    limit = NOT_DUE if options.deepest is None else options.deepest
    for urls, rows in state.known.blocks():
        for place in ((rows["state"] == State.PENDING) & (rows["depth"] <= limit)).nonzero()[0].tolist():
            if not state.scope.excludes(url := url_of(urls[place])):  # or it is refused when it is drawn
                counts[family := family_of(url)] += 1
                examples.setdefault(family, url)
        if len(counts) > _MOST_COUNTED:
            counts = Counter(dict(counts.most_common(_MOST_COUNTED // 2)))
            examples = {family: examples[family] for family in counts}
    if not counts:
        return []
    yields, found = read_yields(state.job.journal, options.max_same_pages or 1).families, []
    for family, pending in counts.most_common(most or None):
        brought, example = yields.get(family) or Yield(), examples[family]
        found.append(
            PendingFamily(
                family, pending, brought.pages, brought.fruitful, example, pattern_for(family, example)
            )
        )
    return found
