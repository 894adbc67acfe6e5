"""Whether rendering a page was worth it."""

from egor_scrapy.job.incoming import RecentLinks
from egor_scrapy.job.protocol.rendering import Additions
from egor_scrapy.job.state import JobState
from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.urls import host_of
from egor_scrapy.web.pages.sketch import weight

_LEAST_WORDS, _LEAST_SHARE = 10, 0.25  # of added text: either will do


class GainJudge:
    """Only what is new to the job counts, or a script's menu would make every page look worth it."""

    def __init__(self, state: JobState) -> None:
        self._state = state
        self._links, self._blocks = RecentLinks(), RecentLinks()

    def has_gained(self, url: str, added: Additions) -> bool:
        site, scope = registered_domain(host_of(url)), self._state.scope
        blocks = {f"{site} {block}": block for block in added.blocks}
        words = weight({blocks[name] for name in self._blocks.fresh(blocks, 0)})
        links = [
            link for link in self._links.fresh(added.links, 0) if not scope.refusal(link, hops=0, seed=False)
        ]
        return bool(
            added.files
            or words >= min(_LEAST_WORDS, max(added.static_words * _LEAST_SHARE, 1))
            or len(self._state.known.find(sorted(links))) < len(links)
        )
