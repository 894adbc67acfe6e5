"""Whether an agent has the rules of the crawl that it meets."""

from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec.structs import asdict, replace

from egor_scrapy.cluster.agents.messages import CrawlRules
from egor_scrapy.job.store.steering import Steer, steered

_OWN_OPTIONS = ("steered", "sent_names", "logs_in")


def lacking(steers: Sequence[Steer], among: Sequence[Steer]) -> list[Steer]:
    """Those of `steers` that are not `among` the others, in order. A steer may be given twice."""
    known, missing = Counter(map(msgspec.json.encode, among)), []
    for steer in steers:
        known[text := msgspec.json.encode(steer)] -= 1
        if known[text] < 0:
            missing.append(steer)
    return missing


def to_take_in(theirs: Sequence[Steer], mine: Sequence[Steer]) -> list[Steer]:
    """Its own that they lack will come after theirs there, so they come once more here."""
    new = lacking(theirs, mine)
    return new and new + lacking(mine, theirs)


def with_steers_of(theirs: CrawlRules, mine: CrawlRules) -> CrawlRules:
    if not (new := lacking(mine.steers, theirs.steers)):
        return theirs
    options = steered(replace(theirs.options, steered=0), new)
    return CrawlRules(options, theirs.settings, [*theirs.steers, *new])


def _values(rules: CrawlRules) -> dict[str, object]:
    options = {name: value for name, value in asdict(rules.options).items() if name not in _OWN_OPTIONS}
    return options | rules.settings


def differences(mine: CrawlRules, theirs: CrawlRules) -> dict[str, tuple[object, object]]:
    """By the name of an option or a setting: this agent's value, and theirs."""
    if (mine.options, mine.settings) == (theirs.options, theirs.settings):
        return {}
    own, other = _values(mine), _values(theirs)
    pairs = {name: (own.get(name), other.get(name)) for name in own | other}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


class OtherRules(Exception):
    def __init__(self, agent: str, differences: dict[str, tuple[object, object]]) -> None:
        self.agent, self.differences = agent, differences
