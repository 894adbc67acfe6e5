"""What an agent's job can say of a URL that is another agent's."""

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.rules.outcomes import Reason, State


def other_agent(job: Snapshot, url: str, entry: Entry | None) -> tuple[str, str] | None:
    """The agent to ask about it, and why, or None if this one has the answer."""
    if entry is not None and entry.reason == Reason.HELD_ELSEWHERE:
        holder = job.journal.get(entry.visit).agent
        return holder, f"the agent {holder} holds it, as it owned the site before"
    share = job.files.manifest.share
    if share is None or share.owns(url):
        return None
    owner = share.owner_of(url)
    if entry is not None and entry.state == State.FETCHED:
        return owner, f"it is held here, and its site has since moved to the agent {owner}"
    return owner, f"its site belongs to the agent {owner}"
