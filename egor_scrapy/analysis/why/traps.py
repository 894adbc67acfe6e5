"""The evidence on which a URL was taken for part of a trap, worked out again from its site's visits."""

from egor_scrapy import formatting
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.planner.traps.yields import read_yields
from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.shapes import family_of
from egor_scrapy.rules.urls import host_of


def trap_evidence(job: Snapshot, url: str, entry: Entry) -> str:
    """Sentences to follow the rule, or ""."""
    if entry.reason not in (Reason.TRAP_SAME_PAGES, Reason.TRAP_PARAMETER):
        return ""
    yields = read_yields(job.journal, job.options.max_same_pages, registered_domain(host_of(url)))
    family = family_of(url)
    script = family.partition("?")[0]
    if entry.reason == Reason.TRAP_PARAMETER:
        idle = yields.parameters.idle(script).items()
        words = "".join(
            f". At {script}, {name} has made no difference {p.same:,} times in a row" for name, p in idle
        )
        twin = yields.parameters.fetched_twin(yields.parameters.twin_key(url, script))
        return words + (f". The job has {job.journal.get(twin).url}" if twin else "")
    if not (barren := yields.barren(family, entry)):
        return ""
    counts, which = barren.counts, f"like {family}" if barren.name == family else barren.name
    return (
        f". Of {formatting.counted(counts.pages, 'page')} {which}, {counts.fruitful:,} brought something, "
        f"and the last {counts.barren_run:,} did not, such as {counts.last_barren}. "
        f"One such URL in {barren.one_in:,} is still fetched, and if it brings something the rest are too"
    )
